/* Changes budgets, gives memory back, and runs the keeper's tick. */
#include "core/upkeep.h"

#include "core/block.h"
#include "core/config.h"
#include "core/home.h"
#include "core/room.h"
#include "core/share.h"
#include "core/stream.h"
#include "core/transfer.h"

/* How often fences are polled when moves wait on them, and when only bookkeeping does. */
#define URGENT_TICK_NS (SPW_MS / 10)
#define BUSY_TICK_NS (2 * SPW_MS)
#define DRAIN_TICK_NS (50 * SPW_MS)

/* Far above any machine, and low enough that budgets can be added up. */
#define LARGEST_BUDGET (UINT64_C(1) << 60)

/* Evictions that are under way cannot be called off, so an idle pool starts only so many. */
#define VACATING_BYTES (UINT64_C(512) << 20)

/* An idle pool first drops its dead frames and leaves the card, and when that is done has the back
 * end shrink. */
enum {
    ACTIVE,
    DROPPING,
    ASLEEP
};

void spw_limits_update(spw_pool *pool) {
    for (unsigned tier = 0; tier < SPW_TIERS; tier++) {
        uint64_t bytes = pool->budget_bytes[tier] =
            spw_min(pool->budget_bytes[tier], LARGEST_BUDGET);
        pool->highest_budget_bytes[tier] = spw_max(pool->highest_budget_bytes[tier], bytes);
        bytes = spw_share_bytes(pool, tier);
        if (tier == SPW_TIER_RAM)
            bytes -= spw_min(bytes, pool->backend->staging_bytes);
        uint64_t pages = spw_min(bytes >> pool->page_shift, pool->ceiling[tier]);
        pool->host.budget_pages[tier] = pages;
        if (pool->ops->set_limit)
            pool->ops->set_limit(pool->backend, (spw_tier)tier, pages);
    }
    pool->progress++;
}

void spw_limit_lower(spw_pool *pool, unsigned tier, uint64_t pages) {
    pool->ceiling[tier] = spw_min(pool->ceiling[tier], pages);
    spw_limits_update(pool);
}

spw_status spw_set_budget(spw_pool *pool, spw_tier tier, uint64_t size) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    const spw_backend *backend = pool->backend;
    if ((unsigned)tier >= SPW_TIERS || tier < pool->fast)
        return spw_leave(pool, spw_fail(SPW_ERR_INVALID, "the %s back end has no tier %d%s",
                                        backend->name, (int)tier,
                                        tier == SPW_TIER_VRAM ? " (VRAM)" : ""));
    if (tier == SPW_TIER_DISK && backend->lacks_file && size & ~SPW_SIZE_ZERO)
        return spw_leave(pool, spw_fail(SPW_ERR_INVALID,
                                        "disk: this pool found no place for a spill file; "
                                        "set dir (SPILLWAY_DIR) before it is made"));
    pool->budget_bytes[tier] = spw_size_bytes(size, backend->machine_bytes[tier], 0);
    pool->ceiling[tier] = UINT64_MAX;
    pool->share.changed |= SPW_BIT(tier);
    spw_limits_update(pool);
    spw_share_renew(pool, 0);
    if (tier == SPW_TIER_DISK && pool->held[tier] > pool->host.budget_pages[tier])
        spw_home_shrink(pool);
    spw_upkeep_hasten(pool);
    return spw_leave(pool, SPW_OK);
}

static void empty_list(spw_pool *pool, unsigned tier, unsigned list) {
    spw_page *page;
    for (uint32_t left = pool->lists[tier][list].length;
         left && (page = spw_list_first(pool, tier, list)); left--)
        if (!spw_room_evict(pool, page, tier, tier + 1, SPW_URGENCY_DRAIN))
            spw_page_rotate(pool, page, tier);
}

static void drop_dead(spw_pool *pool) {
    for (unsigned tier = pool->fast; tier < SPW_FRAME_TIERS; tier++) {
        empty_list(pool, tier, SPW_DEAD);
        empty_list(pool, tier, SPW_DYING);
        spw_transfers_pump(pool);
    }
}

static void shrink(spw_pool *pool) {
    spw_home_shrink(pool);
    spw_directories_free(pool, false);
    if (pool->ops->shrink)
        pool->ops->shrink(pool->backend);
}

/* One turn of a wait for moves. A stream may never get on, so the wait is over once the deadline
 * has passed with none running. Returns whether to go on. */
static bool wait_for_a_move(spw_pool *pool, uint64_t *deadline_ns) {
    if (pool->moving)
        *deadline_ns = spw_deadline(pool);
    if (pool->latched != SPW_OK || (!pool->moving && spw_now(pool) >= *deadline_ns))
        return false;
    spw_wait(pool, *deadline_ns);
    return true;
}

/* Waits for the moves now planned. Other threads may keep planning more, so it also ends after that
 * many have finished. */
static void await_moves(spw_pool *pool) {
    uint64_t enough = pool->moves_ended + 2 * ((uint64_t)pool->planned + pool->moving);
    uint64_t deadline_ns = spw_deadline(pool);
    while ((pool->planned || pool->moving) && pool->moves_ended < enough)
        if (!wait_for_a_move(pool, &deadline_ns))
            return;
}

void spw_upkeep_reclaim(spw_pool *pool, bool evict) {
    pool->advice_credit = 0;
    for (uint64_t deadline_ns = spw_deadline(pool);
         pool->dying_blocks && pool->latched == SPW_OK && spw_now(pool) < deadline_ns;)
        spw_wait(pool, deadline_ns);
    if (evict)
        empty_list(pool, pool->fast, SPW_IDLE);
    /* A dead page that was moving can have frames to drop only afterwards. */
    for (int round = 0; round < 2; round++) {
        drop_dead(pool);
        await_moves(pool);
    }
    shrink(pool);
}

spw_status spw_trim(spw_pool *pool, uint32_t flags) {
    if (flags & ~(uint32_t)SPW_TRIM_EVICT)
        return spw_fail(SPW_ERR_INVALID, "trim flags %#x: use 0 or SPW_TRIM_EVICT", flags);
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_upkeep_reclaim(pool, flags & SPW_TRIM_EVICT);
    return spw_leave(pool, SPW_OK);
}

static bool leaving(const spw_pool *pool, const spw_page *page) {
    return (page->planned || page->moving) && !spw_page_leased(page) &&
           page->held & ~spw_will_hold(page) & SPW_BIT(pool->fast);
}

spw_status spw_evict(spw_pool *pool, const void *start, uint64_t bytes) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_extent extent;
    status = spw_block_resolve(pool, start, bytes, &extent);
    spw_page *pages = &pool->pages[extent.first];
    for (uint32_t i = 0; i < extent.count; i++) {
        if (pages[i].list[pool->fast] != SPW_UNLISTED)
            spw_room_evict(pool, &pages[i], pool->fast, pool->fast + 1U, SPW_URGENCY_DRAIN);
        spw_transfers_pump(pool);
    }
    for (uint32_t i = 0; i < extent.count; i++) {
        uint64_t deadline_ns = spw_deadline(pool);
        while (leaving(pool, &pages[i]))
            if (!wait_for_a_move(pool, &deadline_ns))
                return spw_leave(pool, SPW_OK);
    }
    return spw_leave(pool, status);
}

static bool disk_draining(const spw_pool *pool) {
    return pool->held[SPW_TIER_DISK] > pool->host.budget_pages[SPW_TIER_DISK];
}

static uint64_t tick_period(const spw_pool *pool) {
    uint64_t period = spw_max(pool->config.idle_ms * SPW_MS / 4, SPW_MS);
    if (pool->latched != SPW_OK)
        return period;
    if (pool->released)
        return pool->planned ? URGENT_TICK_NS : BUSY_TICK_NS;
    if (pool->unfenced && pool->planned)
        return BUSY_TICK_NS;
    if (pool->recover_ns || pool->idle_stage == DROPPING || disk_draining(pool))
        return spw_min(period, DRAIN_TICK_NS);
    return period;
}

void spw_upkeep_hasten(spw_pool *pool) {
    uint64_t period = tick_period(pool);
    if (period < pool->tick_period_ns) {
        pool->tick_period_ns = period;
        pthread_cond_signal(&pool->monitor.timer);
    }
}

static void recover(spw_pool *pool) {
    pool->recover_ns = 0;
    pool->failed_targets = 0;
    for (unsigned tier = 0; tier < SPW_TIERS; tier++)
        pool->ceiling[tier] = UINT64_MAX;
    spw_limits_update(pool);
}

bool spw_upkeep_idle(const spw_pool *pool) {
    return pool->idle_stage != ACTIVE && pool->calls == pool->calls_seen && !pool->waiters &&
           !pool->released;
}

/* A neighbour's allocation fails at once, so it cannot wait for the pool to notice it. Returns
 * whether there is more to do when queued work has ended. */
static bool leave_card(spw_pool *pool) {
    uint64_t kept = pool->backend->idle_vram_bytes >> pool->page_shift;
    const uint64_t *used = &pool->host.used_pages[SPW_TIER_VRAM];
    if (!kept || pool->share.changed & SPW_BIT(SPW_TIER_VRAM) || *used <= kept)
        return false;
    if (pool->released || pool->unfenced)
        return true;
    while (*used > kept && spw_bytes(pool, pool->planned + pool->moving) < VACATING_BYTES &&
           spw_room_evict_one(pool, SPW_TIER_VRAM, NULL, SPW_URGENCY_DRAIN))
        spw_transfers_pump(pool);
    return false;
}

/* Pages that are open in the spill file are used without calls, so they are not idle. */
static bool file_in_use(const spw_pool *pool) {
    for (uint32_t number = 0; spw_page_exists(pool, number); number++)
        if (pool->pages[number].open && pool->pages[number].mapped == SPW_TIER_DISK)
            return true;
    return false;
}

static void rest(spw_pool *pool, uint64_t now_ns) {
    if (pool->calls != pool->calls_seen || pool->waiters) {
        pool->calls_seen = pool->calls;
        pool->quiet_since_ns = now_ns;
        pool->idle_stage = ACTIVE;
    }
    if (pool->idle_stage == ASLEEP || now_ns - pool->quiet_since_ns < pool->config.idle_ms * SPW_MS)
        return;
    pool->idle_stage = DROPPING;
    spw_streams_fence(pool);
    drop_dead(pool);
    if (!leave_card(pool) && !pool->planned && !pool->moving && !pool->dying_blocks) {
        pool->idle_stage = ASLEEP;
        if (file_in_use(pool))
            spw_home_shrink(pool);
        else
            shrink(pool);
    }
}

uint64_t spw_core_tick(spw_pool *pool) {
    if (!pool->ready)
        return spw_monotonic_ns() + SPW_MS;
    uint64_t now_ns = spw_now(pool);
    if (pool->latched == SPW_OK) {
        if (pool->recover_ns && now_ns >= pool->recover_ns)
            recover(pool);
        if (pool->planned)
            spw_streams_fence(pool);
        spw_streams_poll(pool);
        if (disk_draining(pool))
            spw_home_shrink(pool);
        rest(pool, now_ns);
        spw_settle(pool);
    }
    pool->tick_period_ns = tick_period(pool);
    return now_ns + pool->tick_period_ns;
}
