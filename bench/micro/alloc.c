/* Warm allocate and free, against the best of three mallocs. Each of those runs in a child process
 * that has it preloaded, as a user's program would. */
#include "churn.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PEERS = 3
};

static const struct {
    const char *name, *preload, *file;
} peers[PEERS] = {
    {"glibc", "", "/libc.so"},
    {"jemalloc", "libjemalloc.so.2", "/libjemalloc.so"},
    {"mimalloc", "libmimalloc.so.2 libmimalloc.so.3", "/libmimalloc.so"},
};

/* Arguments: the file that malloc must come from, then the fields of a churn. */
int alloc_child(int argc, const char **argv) {
    Dl_info origin;
    if (argc != 6 || !dladdr(dlsym(RTLD_DEFAULT, "malloc"), &origin) ||
        !strstr(origin.dli_fname, argv[0]))
        return EXIT_FAILURE;
    churn load = {strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10),
                  (int)strtol(argv[3], NULL, 10), (int)strtol(argv[4], NULL, 10),
                  strtod(argv[5], NULL)};
    if (load.live < 1 || load.live > MAX_LIVE_BLOCKS || load.threads < 1 ||
        load.threads > MAX_CHURN_THREADS)
        return EXIT_FAILURE;
    printf("%f\n", churn_nanoseconds(&load, NULL, 0));
    return EXIT_SUCCESS;
}

/* Adds nothing if the peer cannot be loaded. */
static void run_peer(int peer, const churn *load, series *runs) {
    char text[5][32];
    snprintf(text[0], sizeof *text, "%" PRIu64, load->smallest);
    snprintf(text[1], sizeof *text, "%" PRIu64, load->largest);
    snprintf(text[2], sizeof *text, "%d", load->live);
    snprintf(text[3], sizeof *text, "%d", load->threads);
    snprintf(text[4], sizeof *text, "%g", load->seconds);
    const char *argv[] = {"/proc/self/exe", ALLOC_CHILD_FLAG, peers[peer].file, text[0], text[1],
                          text[2],          text[3],          text[4],          NULL};
    char *output = capture(argv, peers[peer].preload);
    if (output)
        series_add(runs, strtod(output, NULL));
    free(output);
}

static double run_pool(const settings *config, const churn *load, uint32_t flags) {
    /* Room for the worst case, so that nothing is ever evicted. */
    spw_pool *pool =
        open_pool(config, (load->largest + PAGE_BYTES) * load->live * load->threads, NULL);
    double nanoseconds = churn_nanoseconds(load, pool, flags);
    spw_pool_destroy(pool);
    return nanoseconds;
}

/* Returns the fastest peer's runs, or NULL if there are none. */
static const series *print_peers(const series theirs[PEERS], int runs) {
    const series *best = NULL;
    for (int peer = 0; peer < PEERS; peer++) {
        printf("%s%s", peer ? ", " : ": ", peers[peer].name);
        if (theirs[peer].count < runs) {
            printf(" NOT LOADED");
            continue;
        }
        printf(" %.0f ns", series_median(&theirs[peer]));
        if (!best || series_median(&theirs[peer]) < series_median(best))
            best = &theirs[peer];
    }
    putchar('\n');
    return best;
}

static void compare(const settings *config, const churn *load, const char *label, target goal) {
    series plain = {0}, paged = {0}, theirs[PEERS] = {0};
    for (int run = 0; run < config->runs; run++) {
        series_add(&plain, run_pool(config, load, 0));
        series_add(&paged, run_pool(config, load, SPW_ALLOC_PAGED));
        for (int peer = 0; peer < PEERS; peer++)
            run_peer(peer, load, &theirs[peer]);
    }
    char threads[24];
    snprintf(threads, sizeof threads, "%d thread%s", load->threads, load->threads > 1 ? "s" : "");
    printf(" %s, %d live, %s", label, load->live, threads);
    const series *best = print_peers(theirs, config->runs);
    for (int peer = 0; peer < PEERS; peer++) {
        if (theirs[peer].count < config->runs)
            goal.kind = NO_TARGET; /* the missing one might have been the best */
    }
    if (best) {
        char name[32];
        snprintf(name, sizeof name, "plain, %s", threads);
        print_ratio(name, &plain, best, "ns", goal);
        snprintf(name, sizeof name, "paged, %s", threads);
        print_ratio(name, &paged, best, "ns", goal);
    }
}

void bench_alloc(const settings *config) {
    for (int threads = 1; threads <= MAX_CHURN_THREADS; threads++) {
        churn mixed = {256, 64 * MIB, MAX_LIVE_BLOCKS, threads, config->seconds};
        compare(config, &mixed, "256 B to 64 MiB", (target){AT_MOST, 0.5});
    }
    /* The mix is dominated by its large blocks, where malloc calls the kernel. */
    static const struct {
        uint64_t bytes;
        const char *label;
    } sizes[] = {{256, "256 B"}, {4 << 10, "4 KiB"},   {64 << 10, "64 KiB"},
                 {MIB, "1 MiB"}, {16 * MIB, "16 MiB"}, {64 * MIB, "64 MiB"}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        churn single = {sizes[i].bytes, sizes[i].bytes, 8, 1, config->seconds / 5};
        compare(config, &single, sizes[i].label, (target){NO_TARGET, 0});
    }
}
