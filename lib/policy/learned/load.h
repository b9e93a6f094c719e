/* How many pages a tier must hold at each op of a script. A change is O(1) and a query O(log n):
 * the tree holds steps up and down, and each node knows its sum and its highest running sum. */
#ifndef SPW_LEARNED_LOAD_H
#define SPW_LEARNED_LOAD_H

#include "policy/learned/array.h"

typedef struct spw_load_node {
    int64_t sum, peak;
} spw_load_node;

enum {
    SPW_LOAD_BACKLOG = 16
};

typedef struct spw_load {
    spw_load_node *nodes;
    uint32_t room, leaves;
    int64_t base;
    uint32_t backlog[SPW_LOAD_BACKLOG]; /* leaves whose ancestors are out of date */
    uint32_t backlog_count;
    bool filling; /* nothing has been asked yet, so the first query works out the whole tree */
} spw_load;

/* Zero at each of `ops` ops. False if out of memory, which a repeated size never is. */
bool spw_load_reset(spw_load *self, uint32_t ops);
void spw_load_free(spw_load *self);

/* Adds `pages` from `op` onwards. */
void spw_load_step(spw_load *self, uint32_t op, int64_t pages);

/* Adds `pages` at the ops from `first` up to, but not including, `end`. */
static inline void spw_load_add(spw_load *self, uint32_t first, uint32_t end, int64_t pages) {
    if (first >= end || !pages)
        return;
    if (first)
        spw_load_step(self, first, pages);
    else
        self->base += pages;
    spw_load_step(self, end, -pages);
}

/* The highest load from `first` up to `end`; 0 if there is no such op. */
int64_t spw_load_peak(spw_load *self, uint32_t first, uint32_t end);

#endif
