/* The command line of a program that holds several benchmarks. */
#ifndef BENCH_COMMAND_H
#define BENCH_COMMAND_H

#include "load.h"
#include <stdbool.h>

typedef struct benchmark {
    const char *name, *title;
    void (*run)(const settings *config);
    settings defaults;
    bool only_by_name; /* too long to run with the rest */
} benchmark;

/* A main(). `benchmarks` ends with one that has no name. */
int run_benchmarks(const benchmark *benchmarks, int argc, const char **argv);

#endif
