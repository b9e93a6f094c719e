/* The command line. */
#ifndef MOLECULE_OPTIONS_H
#define MOLECULE_OPTIONS_H

#include <spillway/spillway.h>
#include <stdbool.h>

enum {
    POOL_FLAGS = 13
};

typedef struct options {
    char *path;     /* NULL to generate a molecule */
    uint32_t atoms; /* to generate */
    uint32_t steps;
    uint32_t threads;
    int json, info, quiet, version;
    spw_options pool;
    char *pool_text[POOL_FLAGS]; /* what the strings in `pool` point to */
} options;

/* Exits after --help. Call options_free() after a failure too. */
bool options_parse(options *settings, int argc, const char **argv);
void options_free(options *settings);

#endif
