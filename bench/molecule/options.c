#include "options.h"

#include "fail.h"
#include "ranks.h"
#include "structure.h"
#include <ctype.h>
#include <popt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_STEPS = 10,
    MAX_STEPS = 1000000, /* beyond this a float's running mean hardly moves */
    MAX_THREADS = 256,
    MAX_DEFAULT_THREADS = 16, /* enough to fill the memory bus */
};

enum {
    FLAG_ATOMS = 1,
    FLAG_STEPS,
    FLAG_THREADS,
    FLAG_INFO,
    FLAG_HELP,
    FLAG_USAGE,
    FLAG_VERSION,
    FLAG_POOL, /* and up: an index into pool_flags */
};

static const struct {
    const char *flag, *option, *value, *help;
} pool_flags[POOL_FLAGS] = {
    {"ram", "ram", "SIZE", "most host RAM to hold: 4G, 512M, 50%"},
    {"vram", "vram", "SIZE", "most VRAM for the pool to hold"},
    {"vram-total", "vram_total", "SIZE", "most VRAM for the whole process"},
    {"disk", "disk", "SIZE", "most file space; 0 turns the disk tier off"},
    {"dir", "dir", "DIR", "where the spill file goes"},
    {"group", "group", "NAME", "share the budgets; \"job\" shares them among the ranks"},
    {"backend", "backend", "NAME", "auto, managed, vmm or host"},
    {"device", "device", "N", "which GPU to use; by default, ranks take them in turn"},
    {"policy", "policy", "NAME", "paging policy: a name, or a path to a .so"},
    {"prefetch", "prefetch", "on|off", "move pages ahead of need"},
    {"page", "page", "SIZE", "the unit that moves: 2M to 1G"},
    {"guard", "guard", "on|off", "trap access outside a lease"},
    {"trace", "trace", "FILE", "record a trace for spillway bench"},
    {"log", "log", "LEVEL", "off, warn, info or debug"},
};

static bool parse_count(const char *flag, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count) {
    char *end = NULL;
    unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        return FAIL("--%s: \"%s\" is not a whole number from %u to %u", flag, text, least, most);
    *count = (uint32_t)value;
    return true;
}

/* Takes `text` over. */
static bool set_flag(options *settings, int flag, char *text) {
    if (flag >= FLAG_POOL) {
        int index = flag - FLAG_POOL;
        free(settings->pool_text[index]);
        settings->pool_text[index] = text;
        settings->device_given |= !strcmp(pool_flags[index].option, "device");
        return succeeded(spw_options_set(&settings->pool, pool_flags[index].option, text));
    }
    bool valid = false;
    if (flag == FLAG_ATOMS)
        valid = parse_count("atoms", text, 1, MAX_ATOMS, &settings->atoms);
    else if (flag == FLAG_STEPS)
        valid = parse_count("steps", text, 0, MAX_STEPS, &settings->task.steps);
    else
        valid = parse_count("threads", text, 1, MAX_THREADS, &settings->threads);
    free(text);
    return valid;
}

/* popt's own --help would exit, behind the back of MPI. */
static void answer(poptContext parser, int flag) {
    if (flag == FLAG_HELP)
        poptPrintHelp(parser, stdout, 0);
    else if (flag == FLAG_USAGE)
        poptPrintUsage(parser, stdout, 0);
    else
        printf("spillway-molecule %s\n", spw_version());
}

static bool read_arguments(options *settings, poptContext parser) {
    int flag = 0;
    while ((flag = poptGetNextOpt(parser)) > 0) {
        if (flag == FLAG_HELP || flag == FLAG_USAGE || flag == FLAG_VERSION) {
            answer(parser, flag);
            settings->task.kind = TASK_NONE;
            return true;
        }
        if (flag == FLAG_INFO)
            settings->task.kind = TASK_DESCRIBE;
        else if (!set_flag(settings, flag, poptGetOptArg(parser)))
            return false;
    }
    if (flag != -1)
        return FAIL("%s: %s; see --help", poptBadOption(parser, 0), poptStrerror(flag));
    const char *path = poptGetArg(parser);
    if (!path == !settings->atoms)
        return FAIL("give either a PDB or mmCIF file or --atoms N; see --help");
    if (poptPeekArg(parser))
        return FAIL("one structure at a time: \"%s\" is a second", poptPeekArg(parser));
    settings->path = path ? strdup(path) : NULL;
    return !path || settings->path || FAIL("out of memory");
}

/* mpirun may have bound this rank to CPUs of its own, or have left all ranks free to use any. */
static uint32_t default_threads(void) {
    cpu_set_t cpus;
    long count = sched_getaffinity(0, sizeof cpus, &cpus) ? MAX_DEFAULT_THREADS : CPU_COUNT(&cpus);
    long share = sysconf(_SC_NPROCESSORS_ONLN) / ranks_place().local_ranks;
    if (count > share)
        count = share > 1 ? share : 1;
    return count < MAX_DEFAULT_THREADS ? (uint32_t)count : MAX_DEFAULT_THREADS;
}

bool options_parse(options *settings, int argc, const char **argv) {
    *settings = (options){
        .task.steps = DEFAULT_STEPS,
        .threads = default_threads(),
        .pool = {.struct_size = sizeof settings->pool},
    };
    struct poptOption pool[POOL_FLAGS + 1] = {0};
    for (int i = 0; i < POOL_FLAGS; i++)
        pool[i] = (struct poptOption){.longName = pool_flags[i].flag,
                                      .argInfo = POPT_ARG_STRING,
                                      .val = FLAG_POOL + i,
                                      .descrip = pool_flags[i].help,
                                      .argDescrip = pool_flags[i].value};
    struct poptOption flags[] = {
        {"atoms", 0, POPT_ARG_STRING, NULL, FLAG_ATOMS, "generate a molecule of N atoms", "N"},
        {"steps", 0, POPT_ARG_STRING, NULL, FLAG_STEPS, "steps of dynamics (default: 10)", "N"},
        {"threads", 0, POPT_ARG_STRING, NULL, FLAG_THREADS, "default: one a CPU, up to 16", "N"},
        {"info", 0, POPT_ARG_NONE, NULL, FLAG_INFO, "only describe the structure", NULL},
        {"json", 0, POPT_ARG_NONE, &settings->json, 0, "print the results as JSON", NULL},
        {"quiet", 0, POPT_ARG_NONE, &settings->quiet, 0, "show no progress", NULL},
        {"version", 0, POPT_ARG_NONE, NULL, FLAG_VERSION, "print the version", NULL},
        {"help", '?', POPT_ARG_NONE, NULL, FLAG_HELP, "show this text", NULL},
        {"usage", 0, POPT_ARG_NONE, NULL, FLAG_USAGE, "list the options in brief", NULL},
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, pool, 0,
         "Memory (each overrides SPILLWAY_<NAME>):", NULL},
        POPT_TABLEEND};
    poptContext parser = poptGetContext(NULL, argc, argv, flags, 0);
    poptSetOtherOptionHelp(parser, "[OPTION...] FILE | --atoms N\n"
                                   "Simulates a PDB or mmCIF structure, with statistics on every "
                                   "pair of atoms.\nUnder mpirun, the ranks split the pairs.\n");
    bool parsed = read_arguments(settings, parser);
    poptFreeContext(parser);
    return parsed;
}

void options_free(options *settings) {
    free(settings->path);
    for (int i = 0; i < POOL_FLAGS; i++)
        free(settings->pool_text[i]);
}
