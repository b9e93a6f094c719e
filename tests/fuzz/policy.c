/* A policy's name and parameters. Whatever is accepted must then page. */
#include "fuzz.h"

#include <spillway/model.h>
#include <stdlib.h>
#include <string.h>

#define PAGE (UINT64_C(2) << 20)

enum {
    PAGES = 12,
    RESIDENT = 8
};

static void sweep_twice(spw_pool *pool) {
    char *block = NULL;
    HOLDS(spw_alloc(pool, PAGES * PAGE, SPW_ALLOC_PAGED, NULL, (void **)&block) == SPW_OK);
    for (uint64_t i = 0; i < 2 * PAGES; i++) {
        spw_lease lease = 0;
        spw_range range = {block + i % PAGES * PAGE, PAGE, SPW_WRITE, NULL};
        HOLDS(spw_acquire(pool, &range, 1, NULL, &lease) == SPW_OK);
        HOLDS(spw_release(pool, lease) == SPW_OK);
    }
    spw_stats stats = {.struct_size = sizeof stats};
    HOLDS(spw_check(pool) == SPW_OK && spw_get_stats(pool, &stats) == SPW_OK);
    HOLDS(stats.hits + stats.misses == 2 * PAGES && !stats.in_place);
    HOLDS(stats.tier[SPW_TIER_VRAM].peak_bytes <= RESIDENT * PAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    /* A path would load code. A bare file name is looked for here, where there is none. */
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '_';
    spw_options options = {.struct_size = sizeof options,
                           .vram = RESIDENT * PAGE,
                           .ram = PAGES * PAGE,
                           .policy = text,
                           .log = SPW_LOG_OFF};
    spw_model_machine machine = {.struct_size = sizeof machine, .link_bytes_per_s = 1 << 30};
    spw_pool *pool = NULL;
    spw_status status = spw_model_create(&options, &machine, &pool);
    if (status == SPW_OK) {
        sweep_twice(pool);
    } else {
        const char *error = spw_last_error();
        HOLDS(status == SPW_ERR_INVALID && !pool && !strncmp(error, "policy", 6));
        HOLDS(strstr(error, "; choose ") || strstr(error, "; it takes ") ||
              strstr(error, "a whole number from ") || strstr(error, "cannot load ") ||
              strstr(error, "is too long"));
    }
    spw_pool_destroy(pool);
    free(text);
    return 0;
}
