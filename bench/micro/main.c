/* spillway-micro: the host back end against the best that a program could do without it. */
#include "micro.h"

#include "support/command.h"
#include <string.h>

static const benchmark benchmarks[] = {
    {"paging", "paging rate, against raw 2 MiB direct I/O", bench_paging,
     .defaults = {.size = 1024 * MIB, .runs = 5}},
    {"mmap", "a sweep over four times the budget, against a mapped file", bench_mmap,
     .defaults = {.size = 1024 * MIB, .runs = 5}},
    {"fits", "data that fits, against anonymous huge pages", bench_fits,
     .defaults = {.size = 1024 * MIB, .runs = 9, .seconds = 1}},
    {"alloc", "warm allocate and free, against the best malloc", bench_alloc,
     .defaults = {.runs = 5, .seconds = 0.1}},
    {"lease", "acquire and release, against mutex lock and unlock", bench_lease,
     .defaults = {.size = 256 * MIB, .runs = 9, .seconds = 0.2}},
    {"molecule", "spillway-molecule from its third pass, learned against lru", bench_molecule,
     .defaults = {.size = 1024 * MIB, .runs = 3}},
    {"large", "the peak memory of spillway-molecule, in a quarter of its table", bench_large,
     .defaults = {.size = 16896 * MIB}, .only_by_name = true},
    {0},
};

int main(int argc, const char **argv) {
    if (argc > 1 && !strcmp(argv[1], ALLOC_CHILD_FLAG))
        return alloc_child(argc - 2, argv + 2);
    return run_benchmarks(benchmarks, argc, argv);
}
