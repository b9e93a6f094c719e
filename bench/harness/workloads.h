/* The built-in workloads. */
#ifndef SPW_BENCH_WORKLOADS_H
#define SPW_BENCH_WORKLOADS_H

#include "trace.h"

typedef struct workload_settings {
    uint64_t bytes; /* about how much it keeps allocated */
    uint64_t page_bytes;
    uint64_t seed;
    uint32_t steps; /* to generate, where no two are alike */
} workload_settings;

/* Their names, in turn from 0; NULL after the last. */
const char *workload_name(size_t index);

/* False if no workload has that name. */
bool workload_make(const char *name, const workload_settings *how, trace *t);

/* The ops of a workload whose every step is written out, or 0: the others are short at any size. */
uint64_t workload_random_ops(const char *name, const workload_settings *how);

#endif
