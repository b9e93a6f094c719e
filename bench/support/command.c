#include "command.h"

#include "figure.h"
#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SMALLEST_SIZE (4 * LEASE_BYTES)

static const benchmark *find(const benchmark *benchmarks, const char *name) {
    for (int i = 0; benchmarks[i].name; i++) {
        if (!strcmp(name, benchmarks[i].name))
            return &benchmarks[i];
    }
    die("there is no benchmark \"%s\"; see --list", name);
}

static void run(const benchmark *chosen, settings config) {
    config.size = config.size ? config.size : chosen->defaults.size;
    config.runs = config.runs ? config.runs : chosen->defaults.runs;
    config.seconds = config.seconds > 0 ? config.seconds : chosen->defaults.seconds;
    printf("%s: %s (", chosen->name, chosen->title);
    if (chosen->defaults.size)
        printf("%.0f MiB; ", (double)config.size / MIB);
    if (chosen->defaults.runs)
        printf("median and range of %d)\n", config.runs);
    else
        puts("one run)");
    chosen->run(&config);
}

static uint64_t read_size(const char *text) {
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE), bytes = 0;
    check(spw_parse_size("--size", text, ram, &bytes));
    if (bytes < SMALLEST_SIZE)
        die("--size must be at least %.0fM", (double)SMALLEST_SIZE / MIB);
    return bytes / SMALLEST_SIZE * SMALLEST_SIZE;
}

/* The peers' files go beside the spill file, so the directory cannot be left to the pool. */
static const char *choose_dir(const char *given) {
    const char *dir = given ? given : getenv("SPILLWAY_DIR");
    return dir && *dir ? dir : "/var/tmp";
}

static void run_chosen(const benchmark *benchmarks, const char **names, const settings *config) {
    for (int i = 0; names && names[i]; i++)
        find(benchmarks, names[i]); /* a misspelt name should not wait for the others to run */
    for (int i = 0; names && names[i]; i++)
        run(find(benchmarks, names[i]), *config);
    for (int i = 0; !names && benchmarks[i].name; i++)
        if (!benchmarks[i].only_by_name)
            run(&benchmarks[i], *config);
}

int run_benchmarks(const benchmark *benchmarks, int argc, const char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    settings config = {0};
    char *size = NULL, *dir = NULL, *policy = NULL;
    int list = 0;
    struct poptOption flags[] = {
        {"size", 0, POPT_ARG_STRING, &size, 0, "of the data, in multiples of 32M", "SIZE"},
        {"runs", 0, POPT_ARG_INT, &config.runs, 0, "turns for each side", "N"},
        {"seconds", 0, POPT_ARG_DOUBLE, &config.seconds, 0, "of a run with no natural length", "S"},
        {"dir", 0, POPT_ARG_STRING, &dir, 0, "default: SPILLWAY_DIR, or /var/tmp", "DIR"},
        {"policy", 0, POPT_ARG_STRING, &policy, 0, "in place of each benchmark's own", "NAME"},
        {"list", 0, POPT_ARG_NONE, &list, 0, "name the benchmarks", NULL},
        POPT_AUTOHELP POPT_TABLEEND};
    poptContext parser = poptGetContext(NULL, argc, argv, flags, 0);
    poptSetOtherOptionHelp(parser, "[OPTION...] [NAME...]");
    int error = poptGetNextOpt(parser);
    if (error != -1)
        die("%s: %s; see --help", poptBadOption(parser, 0), poptStrerror(error));
    if (config.runs < 0 || config.runs > MAX_RUNS || !(config.seconds >= 0))
        die("--runs must be from 1 to %d, and --seconds positive", MAX_RUNS);
    config.size = size ? read_size(size) : 0;
    config.dir = choose_dir(dir);
    config.policy = policy;

    for (int i = 0; list && benchmarks[i].name; i++)
        printf("%-9s %s\n", benchmarks[i].name, benchmarks[i].title);
    if (!list)
        run_chosen(benchmarks, poptGetArgs(parser), &config);
    poptFreeContext(parser);
    free(size);
    free(dir);
    free(policy);
    return EXIT_SUCCESS;
}
