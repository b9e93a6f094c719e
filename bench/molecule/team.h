/* A parallel for loop. Idle threads sleep and never spin, because Spillway's movers need the cores.
 * (With OpenMP, set OMP_WAIT_POLICY=passive for the same reason.) */
#ifndef MOLECULE_TEAM_H
#define MOLECULE_TEAM_H

#include <stdint.h>

typedef struct team team;

/* Does the items from `first` up to `end`. `member` numbers the thread, from 0. */
typedef void team_fn(void *context, uint32_t member, uint32_t first, uint32_t end);

/* `members` counts the caller. NULL after an error. */
team *team_create(uint32_t members);
void team_destroy(team *threads);
uint32_t team_size(const team *threads);

/* Shares out `count` items, `grain` at a time, and returns when all are done. */
void team_run(team *threads, team_fn *work, void *context, uint32_t count, uint32_t grain);

#endif
