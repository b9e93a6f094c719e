/* The data of a run on real memory. Every write lays down a pattern of its own, and every read
 * checks each byte against the last write to cover it. */
#ifndef SPW_BENCH_CONTENTS_H
#define SPW_BENCH_CONTENTS_H

#include "trace.h"

typedef struct contents contents;

/* With `gpu`, addresses are reached through the driver, which a pool must have started. NULL if
 * that fails. */
contents *contents_create(size_t blocks, bool gpu);
void contents_destroy(contents *c);

/* The range no longer has contents to check: it is new, or discarded. */
void contents_forget(contents *c, const trace_range *range);

/* `data` is the address of the range. On failure, contents_error() gives the cause. */
bool contents_check(contents *c, const trace_range *range, const void *data);
bool contents_write(contents *c, const trace_range *range, void *data);

const char *contents_error(const contents *c);
uint64_t contents_bytes_checked(const contents *c);

#endif
