/* Budgets, trimming, and the work that time brings. */
#ifndef SPW_CORE_UPKEEP_H
#define SPW_CORE_UPKEEP_H

#include "core/pool.h"

/* Turns `budget_bytes` and the ceilings into limits in pages. */
void spw_limits_update(spw_pool *pool);

/* The system has no more than `pages` of a tier to give, for now. */
void spw_limit_lower(spw_pool *pool, unsigned tier, uint64_t pages);

/* May unlock. Gives back dead memory, with `evict` also the idle pages' frames, and waits. */
void spw_upkeep_reclaim(spw_pool *pool, bool evict);

/* Whether it has had no call for `idle_ms`, and its streams have caught up. */
bool spw_upkeep_idle(const spw_pool *pool);

/* Wakes the keeper if the next tick has become due sooner. */
void spw_upkeep_hasten(spw_pool *pool);

#endif
