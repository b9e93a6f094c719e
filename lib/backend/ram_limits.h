/* How much RAM this process may use, container limits included. */
#ifndef SPW_BACKEND_RAM_LIMITS_H
#define SPW_BACKEND_RAM_LIMITS_H

#include <stdint.h>

typedef struct spw_ram_limits {
    uint64_t total_bytes;     /* the machine's RAM, or the tightest cgroup or rlimit */
    uint64_t available_bytes; /* of that, what could be had now without swapping */
    uint64_t default_bytes;   /* the safe share: the default `ram` budget */
    uint64_t max_mappings;    /* vm.max_map_count */
} spw_ram_limits;

/* Reads /proc and /sys under `root`, which is "" except in tests. */
spw_ram_limits spw_read_ram_limits(const char *root);

#endif
