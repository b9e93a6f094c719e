/* Runs the programs that were built beside this one, and reads their JSON. */
#ifndef BENCH_SIBLING_H
#define BENCH_SIBLING_H

#include <jansson.h>

/* `argv[0]` is the program's bare name. Release the result with json_decref. */
json_t *run_sibling(const char **argv);

double number_at(const json_t *object, const char *key);

#endif
