/* Tells the sharer what the pool needs, turns its answer into limits, and waits for more. */
#include "core/share.h"

#include "core/home.h"
#include "core/sharer.h"
#include "core/stream.h"
#include "core/transfer.h"
#include "core/upkeep.h"

enum {
    LEAST_PAGES = 2, /* of each kind of frame, so that no pool is ever starved */
    SLACK_PAGES = 4
};

#define POLL_NS (5 * SPW_MS)
/* How long others may take over giving up the next page. */
#define PATIENCE_NS (3000 * SPW_MS)
/* An operation that had to borrow is likely to come round again. */
#define LOAN_NS (5000 * SPW_MS)

static uint64_t staging_bytes(const spw_pool *pool, unsigned tier) {
    return tier == SPW_TIER_RAM ? pool->backend->staging_bytes : 0;
}

static uint64_t to_bytes(const spw_pool *pool, unsigned tier, uint64_t pages) {
    return spw_bytes(pool, pages) + staging_bytes(pool, tier);
}

static uint64_t to_pages(const spw_pool *pool, unsigned tier, uint64_t bytes) {
    return spw_minus(bytes, staging_bytes(pool, tier)) >> pool->page_shift;
}

static uint64_t share_pages(const spw_pool *pool, unsigned tier) {
    return to_pages(pool, tier, spw_share_bytes(pool, tier));
}

static uint64_t most_pages(const spw_pool *pool, unsigned tier) {
    return to_pages(pool, tier, spw_min(pool->share.most_bytes[tier], pool->budget_bytes[tier]));
}

static bool pinched(const spw_pool *pool, unsigned tier) {
    return share_pages(pool, tier) < to_pages(pool, tier, pool->budget_bytes[tier]);
}

/* Frames that cannot be evicted. */
static uint64_t locked(const spw_pool *pool, unsigned tier) {
    uint64_t listed = 0;
    for (unsigned list = SPW_DEAD; list <= SPW_IDLE; list++)
        listed += pool->lists[tier][list].length;
    return spw_minus(pool->host.used_pages[tier], listed);
}

static uint64_t floor_pages(const spw_pool *pool, unsigned tier) {
    if (pool->latched != SPW_OK) /* nothing moves any more */
        return pool->held[tier];
    if (tier == SPW_TIER_DISK)
        return spw_min(pool->held[tier], spw_minus(pool->housed, share_pages(pool, SPW_TIER_RAM)));
    if (tier == SPW_TIER_VRAM)
        return locked(pool, tier);
    uint64_t slots = spw_backed_off(pool, SPW_TIER_DISK) ? 0 : spw_home_slots_left(pool);
    return spw_max(locked(pool, tier), spw_minus(pool->unslotted, slots));
}

static spw_tier_needs needs_of(const spw_pool *pool, unsigned tier, uint64_t covered) {
    const spw_share *share = &pool->share;
    uint64_t held = pool->held[tier], want = held, least = 0;
    if (tier != SPW_TIER_DISK) {
        want = tier == SPW_TIER_RAM ? covered - pool->device_pages : covered;
        least = spw_max(LEAST_PAGES, share->borrowed[tier]);
    }
    uint64_t promised = tier == SPW_TIER_RAM ? spw_max(held, pool->unslotted) : held;
    uint64_t floor = spw_max(floor_pages(pool, tier), share->awaited[tier]);
    if (tier == pool->fast)
        floor = spw_max(floor, share->asked);
    return (spw_tier_needs){.budget = pool->budget_bytes[tier],
                            .held = spw_bytes(pool, held),
                            .promised = to_bytes(pool, tier, promised),
                            .least = to_bytes(pool, tier, least),
                            .floor = to_bytes(pool, tier, floor),
                            .want = to_bytes(pool, tier, want),
                            .changed = share->changed & SPW_BIT(tier)};
}

static bool set(uint64_t *field, uint64_t value) {
    bool differs = *field != value;
    *field = value;
    return differs;
}

static bool apply(spw_pool *pool, unsigned tier, const spw_tier_grant *grant) {
    spw_share *share = &pool->share;
    uint64_t limit = grant->limit;
    if (limit < grant->budget)
        share->heard_ns = spw_min(share->heard_ns, grant->heard_ns);
    if (tier == SPW_TIER_RAM && limit < grant->budget) {
        spw_home_vacate(pool, to_pages(pool, tier, limit));
        limit = spw_max(limit, to_bytes(pool, tier, pool->unslotted));
    }
    share->most_bytes[tier] = grant->most;
    bool moved = set(&pool->budget_bytes[tier], grant->budget);
    return set(&share->limit_bytes[tier], limit < grant->budget ? limit : UINT64_MAX) || moved;
}

void spw_share_renew(spw_pool *pool, uint64_t coming) {
    spw_sharer *sharer = pool->backend->sharer;
    spw_share *share = &pool->share;
    if (!sharer) {
        share->covered = share->claimed_slots = UINT64_MAX;
        return;
    }
    /* A request that no budget could hold is about to be refused. */
    if (coming > pool->backend->page_limit)
        return;
    uint64_t demand = spw_share_demand(pool) + spw_max(coming, share->coming);
    uint64_t covered = demand + demand / 8 + SLACK_PAGES;
    spw_needs needs = {.idle = spw_upkeep_idle(pool)};
    if (needs.idle || spw_now(pool) > share->loans_end_ns)
        share->asked = share->borrowed[SPW_TIER_VRAM] = share->borrowed[SPW_TIER_RAM] = 0;
    for (unsigned tier = pool->fast; tier < SPW_TIERS; tier++)
        needs.tier[tier] = needs_of(pool, tier, covered);

    spw_tier_grant grant[SPW_TIERS] = {0};
    sharer->ops->confer(sharer, &needs, grant);
    bool alone = grant[pool->fast].claim == UINT64_MAX && grant[SPW_TIER_RAM].claim == UINT64_MAX;
    share->covered = alone ? UINT64_MAX : covered;
    share->claimed_slots = grant[SPW_TIER_DISK].claim >> pool->page_shift;
    share->heard_ns = SPW_NEVER;
    /* The disk comes first, since homes that leave RAM go there. */
    for (unsigned tier = SPW_TIERS; tier-- > pool->fast;)
        if (apply(pool, tier, &grant[tier]))
            spw_limits_update(pool);
}

void spw_core_confer(spw_pool *pool) {
    /* Freed blocks keep their homes until their streams are marked, and others may want those. */
    if (pool->share.heard_ns != SPW_NEVER && pool->dying_blocks && pool->latched == SPW_OK) {
        spw_streams_fence(pool);
        spw_streams_poll(pool);
    }
    spw_share_renew(pool, 0);
    spw_settle(pool);
    spw_upkeep_hasten(pool);
}

bool spw_share_slots(spw_pool *pool, uint64_t slots) {
    spw_sharer *sharer = pool->backend->sharer;
    if (slots <= pool->share.claimed_slots)
        return true;
    if (!sharer->ops->claim_disk(sharer, spw_bytes(pool, slots))) {
        spw_set_error("the disk tier is full: other pools hold the rest of its budget of %s",
                      SPW_SIZE(pool->budget_bytes[SPW_TIER_DISK]));
        return false;
    }
    pool->share.claimed_slots = slots;
    return true;
}

/* Has others make room until this pool's share of `tier` is `pages`, unless they cannot or do not.
 */
static bool await_share(spw_pool *pool, unsigned tier, uint64_t pages, uint64_t coming) {
    spw_share *share = &pool->share;
    uint64_t best = 0, deadline_ns = spw_now(pool) + PATIENCE_NS;
    share->coming += coming;
    while (share_pages(pool, tier) < pages && pages <= most_pages(pool, tier) &&
           pool->latched == SPW_OK && spw_now(pool) < deadline_ns) {
        share->awaited[tier] = spw_max(share->awaited[tier], pages);
        spw_share_renew(pool, 0);
        if (share_pages(pool, tier) >= pages)
            break;
        if (share_pages(pool, tier) > best) {
            best = share_pages(pool, tier);
            deadline_ns = spw_now(pool) + PATIENCE_NS;
        }
        spw_wait(pool, spw_now(pool) + POLL_NS);
    }
    share->coming -= coming;
    share->awaited[tier] = 0; /* another thread that waits sets it again */
    return share_pages(pool, tier) >= pages;
}

void spw_share_await_frames(spw_pool *pool, uint64_t count) {
    if (!pinched(pool, pool->fast))
        return;
    spw_pages_catch_up(pool);
    uint64_t needed = locked(pool, pool->fast) + count, most = most_pages(pool, pool->fast);
    if (needed <= share_pages(pool, pool->fast) || needed > most)
        return;
    /* A little more, so that a run of small blocks does not wait for each. */
    pool->share.asked = spw_min(needed + needed / 8, most);
    pool->share.loans_end_ns = spw_now(pool) + LOAN_NS;
    await_share(pool, pool->fast, needed, 0);
}

/* Others may have freed memory since they last spoke, so nothing is refused on old word. */
static void hear_from_all(spw_pool *pool, uint64_t coming) {
    uint64_t start_ns = spw_now(pool);
    spw_share_renew(pool, coming);
    while (pool->share.heard_ns < start_ns && spw_now(pool) < start_ns + PATIENCE_NS &&
           pool->latched == SPW_OK) {
        spw_wait(pool, spw_now(pool) + POLL_NS);
        spw_share_renew(pool, coming);
    }
}

bool spw_share_await_home(spw_pool *pool, uint64_t bytes, spw_kind kind) {
    uint64_t count = ((bytes - 1) >> pool->page_shift) + 1;
    if (count > pool->backend->page_limit)
        return false;
    hear_from_all(pool, count);
    if (kind == SPW_KIND_DEVICE)
        return await_share(pool, SPW_TIER_VRAM, locked(pool, SPW_TIER_VRAM) + count, count);
    /* The disk takes what it can, since giving up slots costs the others least. */
    uint64_t homes = pool->housed + count, ram = share_pages(pool, SPW_TIER_RAM);
    if (!spw_home_reaches_disk(pool, kind))
        ram = spw_max(ram, locked(pool, SPW_TIER_RAM) + count);
    uint64_t slots = spw_min(spw_minus(homes, ram), most_pages(pool, SPW_TIER_DISK));
    ram = spw_max(ram, homes - slots);
    if (ram > spw_max(most_pages(pool, SPW_TIER_RAM), share_pages(pool, SPW_TIER_RAM)) ||
        !await_share(pool, SPW_TIER_DISK, slots, count))
        return false;
    pool->share.awaited[SPW_TIER_DISK] = slots;
    bool found = await_share(pool, SPW_TIER_RAM, ram, count);
    pool->share.awaited[SPW_TIER_DISK] = 0;
    return found;
}

bool spw_share_borrow(spw_pool *pool, uint64_t count, bool regardless) {
    spw_share *share = &pool->share;
    for (unsigned tier = pool->fast; tier < SPW_FRAME_TIERS; tier++) {
        uint64_t before = share_pages(pool, tier);
        uint64_t pages =
            spw_min(locked(pool, tier) + count, to_pages(pool, tier, pool->budget_bytes[tier]));
        if (pages <= before || (tier != pool->fast && tier != pool->backend->place_tier))
            continue;
        if (!regardless)
            hear_from_all(pool, 0);
        await_share(pool, tier, pages, 0);
        if (regardless) {
            share->borrowed[tier] = spw_max(share->borrowed[tier], pages);
            share->loans_end_ns = spw_now(pool) + LOAN_NS;
            spw_share_renew(pool, 0);
        }
        if (share_pages(pool, tier) > before)
            return true;
    }
    return false;
}

void spw_share_explain(const spw_pool *pool) {
    static const char *const names[SPW_TIERS] = {"vram", "ram", "disk"};
    for (unsigned tier = pool->fast; tier < SPW_TIERS; tier++)
        if (pinched(pool, tier))
            spw_set_error("%s. Other pools or programs leave this one %s of `%s`", spw_last_error(),
                          SPW_SIZE(spw_share_bytes(pool, tier)), names[tier]);
}
