/* Living within a share of budgets that other pools draw on too. A pool with no sharer has all of
 * its budgets, and none of this does anything.
 *
 * A pool claims only what its allocations could come to use, so the rest is there for others
 * without a wait. A share never falls below what the pool has promised as homes (I5). */
#ifndef SPW_CORE_SHARE_H
#define SPW_CORE_SHARE_H

#include "core/page.h"

/* A tier's budget, less what is now left to others. */
static inline uint64_t spw_share_bytes(const spw_pool *pool, unsigned tier) {
    return spw_min(pool->budget_bytes[tier], pool->share.limit_bytes[tier]);
}

/* No tier can come to hold more frames than this without an allocation. */
static inline uint64_t spw_share_demand(const spw_pool *pool) {
    return pool->housed + pool->device_pages + pool->host.dead_pages[SPW_TIER_VRAM] +
           pool->host.dead_pages[SPW_TIER_RAM];
}

/* Confers, counting `coming` pages that are about to be allocated. */
void spw_share_renew(spw_pool *pool, uint64_t coming) __attribute__((cold));

static inline void spw_share_cover(spw_pool *pool, uint64_t coming) {
    if (spw_share_demand(pool) + coming > pool->share.covered)
        spw_share_renew(pool, coming);
}

/* Whether the pool may hold this many slots. If not, this thread's error text says why. */
bool spw_share_slots(spw_pool *pool, uint64_t slots);

/* These three may unlock, while other pools make room. */

/* For a block that was refused. Returns whether the shares could now house it. */
bool spw_share_await_home(spw_pool *pool, uint64_t bytes, spw_kind kind);

/* For `count` pages that are about to be pinned, and would otherwise stay in a slow tier. */
void spw_share_await_frames(spw_pool *pool, uint64_t count);

/* For `count` claimed pages that have no room. With `regardless`, what others do not give is taken
 * all the same, within the pool's own budget. Returns whether there is more room now. */
bool spw_share_borrow(spw_pool *pool, uint64_t count, bool regardless);

/* Adds to this thread's error text what other pools have to do with it, if anything. */
void spw_share_explain(const spw_pool *pool);

#endif
