/* Moves ahead of need: the policy's fetches and early writes, and the program's own hints. */
#include "core/block.h"
#include "core/room.h"
#include "core/transfer.h"

static bool has_depth(const spw_pool *pool, unsigned path) {
    return pool->ahead[path] < pool->host.move_depth;
}

/* The page that the policy has named, if it could start a move now. */
static spw_page *named(spw_pool *pool, const spw_advice *advice) {
    if (!spw_page_exists(pool, advice->page) || advice->tier >= SPW_TIERS)
        return NULL;
    spw_page *page = &pool->pages[advice->page];
    return page->live && !page->planned && !page->moving && !spw_page_leased(page) ? page : NULL;
}

static bool fetch(spw_pool *pool, spw_page *page, unsigned tier, unsigned path,
                  spw_urgency urgency) {
    /* Making room can send this page's own span to disk. */
    if (!spw_room_make(pool, tier, page, urgency) || page->planned)
        return false;
    spw_plan_set(
        pool, page,
        (spw_plan){.to = (uint8_t)tier, .bind = tier == pool->fast, .ahead = (uint8_t)path});
    pool->stats.prefetches++;
    return true;
}

static SPW_OUT_OF_LINE bool follow_fetch(spw_pool *pool, const spw_advice *advice) {
    spw_page *page = named(pool, advice);
    if (!page || page->held & SPW_BIT(pool->fast))
        return false;
    bool on_disk = page->valid == SPW_SLOT_BIT;
    if (advice->tier != pool->fast && !(advice->tier == SPW_TIER_RAM && on_disk))
        return false;
    unsigned path = on_disk ? SPW_DISK_IN : SPW_LINK_IN;
    return has_depth(pool, path) && fetch(pool, page, advice->tier, path, SPW_URGENCY_AHEAD);
}

static SPW_OUT_OF_LINE bool follow_write(spw_pool *pool, const spw_advice *advice) {
    unsigned fast = pool->fast;
    spw_page *page = named(pool, advice);
    if (!page || advice->tier <= fast)
        return false;
    /* A page that is only in RAM, behind a GPU, can be written on to the disk. */
    unsigned from = page->held & SPW_BIT(fast) ? fast : SPW_TIER_RAM;
    unsigned path = advice->tier == SPW_TIER_DISK ? SPW_DISK_OUT : SPW_LINK_OUT;
    if (from >= advice->tier || !(page->held & SPW_BIT(from)) || !has_depth(pool, path))
        return false;
    if (advice->evict) {
        if (!spw_room_evict(pool, page, from, advice->tier, SPW_URGENCY_AHEAD))
            return false;
        pool->ahead[page->plan.ahead]--;
        page->plan.ahead = (uint8_t)path;
        pool->ahead[path]++;
        return true;
    }
    /* Managed memory has one copy, so it cannot be written out and kept. */
    if (page->span->placed || !page->valid || page->valid & (SPW_BIT(advice->tier) | SPW_SLOT_BIT))
        return false;
    unsigned to = spw_room_below(pool, page, from, advice->tier, SPW_URGENCY_AHEAD);
    if (to == SPW_NO_TIER || page->valid & SPW_BIT(to))
        return false;
    spw_plan_set(pool, page, (spw_plan){.to = (uint8_t)to, .ahead = (uint8_t)path});
    return true;
}

/* Puts a question until the answer cannot be followed. Each move spends credit that only the
 * program's calls renew, so that no policy can keep an idle pool moving pages for ever. Returns
 * whether it had any answer. */
static inline bool consult(spw_pool *pool, void (*question)(void *, spw_advice *), unsigned tier,
                           bool (*follow)(spw_pool *, const spw_advice *)) {
    bool answered = false;
    while (question && pool->advice_credit) {
        spw_advice advice = {.page = SPW_NO_PAGE, .tier = tier};
        spw_policy_sync(pool);
        question(pool->policy.self, &advice);
        if (advice.page == SPW_NO_PAGE)
            break;
        answered = true;
        if (!follow(pool, &advice))
            break;
        pool->advice_credit--;
        spw_transfers_pump(pool);
    }
    return answered;
}

bool spw_follow_advice(spw_pool *pool) {
    bool answered = consult(pool, pool->policy.ops.next_fetch, pool->fast, follow_fetch);
    answered |= consult(pool, pool->policy.ops.next_write, pool->fast + 1U, follow_write);
    /* Advice that was refused half way can have left evictions planned. */
    if (answered && pool->planned)
        spw_transfers_pump(pool);
    return answered;
}

spw_status spw_prefetch(spw_pool *pool, const void *start, uint64_t bytes) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_extent extent;
    status = spw_block_resolve(pool, start, bytes, &extent);
    if (status != SPW_OK)
        return spw_leave(pool, status);

    /* More than could be evicted would only push out the start of the same range. */
    const spw_policy_host *host = &pool->host;
    unsigned fast = pool->fast;
    uint64_t room =
        host->budget_pages[fast] - spw_min(host->budget_pages[fast], host->used_pages[fast]);
    for (unsigned list = SPW_DEAD; list <= SPW_IDLE; list++)
        room += pool->lists[fast][list].length;
    for (uint32_t i = 0; i < spw_min(extent.count, room); i++) {
        spw_page *page = &pool->pages[extent.first + i];
        if (spw_page_leased(page))
            continue;
        if (!(spw_will_hold(page) & SPW_BIT(fast)))
            spw_plan_cancel(pool, page);
        if (!(spw_will_hold(page) & SPW_BIT(fast)) &&
            !fetch(pool, page, fast, SPW_NOT_AHEAD, SPW_URGENCY_DRAIN))
            break;
    }
    return spw_leave(pool, SPW_OK);
}
