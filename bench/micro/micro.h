/* What the benchmarks share. Each compares Spillway's host back end with a peer, in runs that take
 * turns, so that both meet the same noise. An error ends the program. */
#ifndef MICRO_H
#define MICRO_H

#include <spillway/spillway.h>
#include <stdbool.h>

#define MIB (UINT64_C(1) << 20)
#define PAGE_BYTES (2 * MIB)
#define LEASE_BYTES (8 * MIB) /* of each lease in a sweep */

enum {
    MAX_RUNS = 99
};

typedef struct settings {
    uint64_t size; /* of the data, in whole leases */
    int runs;
    double seconds; /* of a run that has no natural length */
    const char *dir;
    const char *policy; /* NULL for the benchmark's own choice */
} settings;

void bench_paging(const settings *config);
void bench_mmap(const settings *config);
void bench_fits(const settings *config);
void bench_alloc(const settings *config);
void bench_lease(const settings *config);
void bench_molecule(const settings *config);

/* What a child of bench_alloc() runs. */
#define ALLOC_CHILD_FLAG "--alloc-child"
int alloc_child(int argc, const char **argv);

/* ---- Figures (figure.c) ---- */

typedef struct series {
    int count;
    double value[MAX_RUNS];
} series;

typedef struct target {
    enum {
        NO_TARGET,
        AT_LEAST,
        AT_MOST
    } kind;
    double ratio;
} target;

void series_add(series *runs, double value);
double series_median(const series *runs);

/* Prints the median and range of ours / theirs, run by run, then both sides' medians. */
void print_ratio(const char *label, const series *ours, const series *theirs, const char *unit,
                 target goal);

/* ---- The system and the pool (support.c) ---- */

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void check(spw_status status);
double now(void);
uint64_t next_random(uint64_t *state);

/* A host pool with prefetch on and nothing that slows it, whatever the environment says.
 * `policy` applies unless the user named one; NULL is the library's default. */
spw_pool *open_pool(const settings *config, uint64_t ram, const char *policy);
spw_stats pool_stats(spw_pool *pool);

/* Waits until no move is under way. */
void settle(spw_pool *pool);

typedef void visit_fn(uint64_t *words, uint64_t bytes);
visit_fn fill_randomly, increment;

/* Visits a block in order, one lease at a time. */
void sweep(spw_pool *pool, void *block, uint64_t bytes, uint64_t mode, visit_fn *visit);

/* A paged block of the data's size, filled. */
void *make_block(spw_pool *pool, const settings *config);

/* Aligned anonymous memory, advised to use huge pages, and filled. Release it with munmap. */
uint64_t *map_huge(uint64_t bytes);

/* A nameless file of the data's size beside the spill file, written, synced and not cached. */
int make_file(const settings *config, int flags);

/* Bytes that this process has read from storage and sent to it, by the kernel's count. */
typedef struct traffic {
    double read, written;
} traffic;
traffic traffic_since(traffic start);

/* Runs a program, with `preload` as LD_PRELOAD. Returns its output to free, or NULL if it fails. */
char *capture(const char *const *argv, const char *preload);

#endif
