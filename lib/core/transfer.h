/* The life of a move: planned, started when its page and a frame are free, done or failed. */
#ifndef SPW_CORE_TRANSFER_H
#define SPW_CORE_TRANSFER_H

#include "core/page.h"

/* Gives a page its next move. It must have none. Room in `plan.to` has been made. */
void spw_plan_set(spw_pool *pool, spw_page *page, spw_plan plan);

/* Calls off a page's plan, if it has one; a whole plan goes for its whole span. */
void spw_plan_cancel(spw_pool *pool, spw_page *page);

/* Plans to fill a hollow page that no lease wants any more. */
void spw_plan_refill(spw_pool *pool, spw_page *page);

static inline bool spw_overcommitted(const spw_pool *pool, unsigned tier) {
    return pool->host.used_pages[tier] > pool->host.budget_pages[tier];
}

/* Starts every plan that can start, and keeps each tier's promises within its budget. */
void spw_transfers_pump(spw_pool *pool);

/* Pumps, follows the policy's advice and wakes waiters. Runs before the monitor is let go. */
void spw_settle(spw_pool *pool);

/* The end of settling: wakes whoever has something new to do. */
void spw_rouse(spw_pool *pool);

/* Whether settling would have nothing to do but ask for advice, as after any warm call. */
static inline bool spw_at_rest(const spw_pool *pool) {
    return !(pool->planned | pool->waiters | pool->released | pool->unfenced | pool->recover_ns) &&
           !spw_overcommitted(pool, SPW_TIER_VRAM) && !spw_overcommitted(pool, SPW_TIER_RAM);
}

/* May unlock. Returns when something has changed, or at `deadline_ns`. Counts as a stall. */
void spw_wait(spw_pool *pool, uint64_t deadline_ns);

/* Makes the pool do without `tier` as a target (SPW_NO_TIER: without mere unmapping) for a while.
 * This thread's error text is the cause. */
void spw_back_off(spw_pool *pool, unsigned tier);

static inline bool spw_backed_off(const spw_pool *pool, unsigned tier) {
    return pool->failed_targets & (1U << tier);
}

#endif
