/* The benchmarks. Each compares Spillway's host back end with a peer, in runs that take
 * turns, so that both meet the same noise. An error ends the program. */
#ifndef MICRO_H
#define MICRO_H

#include "support/figure.h"
#include "support/load.h"

#include <stdbool.h>

void bench_paging(const settings *config);
void bench_mmap(const settings *config);
void bench_fits(const settings *config);
void bench_alloc(const settings *config);
void bench_lease(const settings *config);
void bench_molecule(const settings *config);
void bench_large(const settings *config);

/* What a child of bench_alloc() runs. */
#define ALLOC_CHILD_FLAG "--alloc-child"
int alloc_child(int argc, const char **argv);

#endif
