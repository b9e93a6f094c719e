/* Times each pass, counts what it moved, and shows both on standard error. */
#ifndef MOLECULE_PROGRESS_H
#define MOLECULE_PROGRESS_H

#include "results.h"

typedef struct progress {
    spw_pool *pool;
    results *found;
    uint32_t passes; /* in the whole run */
    bool show;       /* a line for each pass */
    bool live;       /* and a counter within the pass, which needs a terminal */
    double pass_start, last_shown;
    spw_stats before;
} progress;

/* `passes` records must have been allocated in `found`. */
bool progress_start(progress *meter, spw_pool *pool, results *found, uint32_t passes, bool show);

/* A table_progress_fn, whose context is the meter. */
void progress_tiles(void *context, uint32_t done, uint32_t tiles);

/* Collective. Records the pass, which ends when the last rank has finished it. */
bool progress_end_pass(progress *meter, const char *kind);

#endif
