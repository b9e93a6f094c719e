#include "policy/learned/schedule.h"

bool spw_schedule_init(spw_schedule *self, const spw_policy_host *host, const spw_history *history,
                       uint32_t waste) {
    *self = (spw_schedule){.host = host,
                           .held_pages = &history->held_pages,
                           .waste = waste,
                           .ram_victim = SPW_NO_PAGE,
                           .fetch.page = SPW_NO_PAGE,
                           .write.page = SPW_NO_PAGE};
    return spw_ledger_init(&self->ledger, host) &&
           spw_tenants_init(&self->tenants, host->page_limit);
}

void spw_schedule_free(spw_schedule *self) {
    spw_script_free(&self->script);
    spw_pieces_free(&self->pieces);
    spw_ledger_free(&self->ledger);
    spw_tenants_free(&self->tenants);
}

static uint64_t less(uint64_t pages, uint64_t taken) {
    return pages > taken ? pages - taken : 0;
}

uint32_t spw_schedule_capacity(const spw_schedule *self, uint32_t level) {
    const spw_policy_host *host = self->host;
    uint32_t fast = host->fast_tier;
    uint64_t pinned = less(host->used_pages[fast] - host->dead_pages[fast], self->resident);
    /* Either count may miss some: one has few leases, the other only pages whose turn has come. */
    uint32_t held = spw_most(*self->held_pages, self->ledger.levels[0].lengths[SPW_QUEUE_HELD]);
    uint64_t pages = less(host->budget_pages[fast], pinned + held);
    /* A page on its way between the two is in both. */
    if (level)
        pages += less(host->budget_pages[SPW_TIER_RAM], 2 * (uint64_t)host->move_depth);
    return spw_least(pages, INT32_MAX);
}

/* A page that was fetched early is using the slack. Were it planned as kept, others would be
 * spilled to make that slack again. */
static uint32_t gone_or_going(const void *context, uint32_t page) {
    const spw_schedule *self = context;
    uint32_t gone = spw_ledger_gone(&self->ledger, self->host->page_state(self->host, page));
    spw_fate fate = spw_ledger_fate(&self->ledger, page);
    return fate.op == SPW_NONE
               ? gone
               : spw_most(spw_most(gone, fate.doom), self->ledger.records[page].early);
}

/* False if there is nothing to gain, or no memory. */
static bool make_plans(spw_schedule *self, bool first_plan) {
    const spw_policy_host *host = self->host;
    if (!spw_pieces_cut(&self->pieces, &self->script, host->page_limit, gone_or_going, self))
        return false;
    for (uint32_t level = 0; level < self->ledger.level_count; level++) {
        spw_plan *plan = &self->plans[level];
        spw_load *load = &self->ledger.levels[level].load;
        *plan = (spw_plan){.level = level,
                           .capacity = spw_schedule_capacity(self, level),
                           .depth = host->prefetch ? spw_most(host->move_depth, 1) : 0,
                           .first = first_plan,
                           .waste = self->waste};
        if (!spw_load_reset(load, self->script.op_count))
            return false;
        spw_plan_make(plan, &self->pieces, &self->script, load);
    }
    return self->plans[0].spills;
}

static bool make(spw_schedule *self, const spw_history *history, uint64_t first, bool first_plan) {
    if (!spw_script_write(&self->script, history, first, self->follower.lock) ||
        !make_plans(self, first_plan) || !spw_ledger_turn(&self->ledger, self->script.op_count))
        return false;
    spw_follow_turn(&self->follower, &self->script);
    spw_tenants_turn(&self->tenants, &self->script);
    return true;
}

/* Every page that could be a victim starts in limbo. */
static void take_stock(spw_schedule *self) {
    spw_ledger *ledger = &self->ledger;
    for (uint32_t page = 0; page < self->page_end; page++) {
        uint32_t state = self->host->page_state(self->host, page);
        uint32_t gone = spw_ledger_gone(ledger, state);
        if (!(state & SPW_PAGE_LIVE) || gone >= ledger->level_count ||
            (!gone && state & SPW_PAGE_LEASED))
            continue;
        spw_ledger_set(ledger, page, (spw_fate){.blind = true}, false);
        spw_ledger_requeue(ledger, gone, page, SPW_QUEUE_LIMBO);
    }
}

void spw_schedule_start(spw_schedule *self, const spw_history *history, uint32_t period) {
    const spw_policy_host *host = self->host;
    bool staged = host->fast_tier == SPW_TIER_VRAM && host->budget_pages[SPW_TIER_DISK];
    if (self->ledger.level_count != 1U + staged) {
        spw_schedule_stop(self);
        self->ledger.level_count = 1U + staged;
    }
    self->follower.lock = self->follower.lock % UINT32_MAX + 1;
    self->follower.trouble = self->follower.orphans = 0;
    if (!self->active)
        self->follower.trust = 0;
    if (!make(self, history, history->op_count - period, true)) {
        spw_schedule_stop(self);
        return;
    }
    if (!self->active)
        take_stock(self);
    self->active = true;
    spw_schedule_place(self);
}

/* The op of the history that the script's `op` repeats. */
static uint64_t origin_of(const spw_script *script, uint32_t op) {
    return op < script->lap ? script->ops[op].origin : script->end + (op - script->lap);
}

uint32_t spw_schedule_period(const spw_schedule *self, const spw_history *history) {
    return (uint32_t)less(history->op_count, origin_of(&self->script, self->follower.cursor));
}

/* Half a lap in, there is still a lap and a half in sight. It is best to wait for a moment when no
 * op is out of order, but not for long. */
bool spw_schedule_is_stale(const spw_schedule *self) {
    const spw_follower *follower = &self->follower;
    uint32_t lap = self->script.lap;
    bool in_order = follower->horizon <= follower->cursor;
    return follower->cursor >= (in_order ? lap - lap / 2 : lap - lap / 4);
}

void spw_schedule_renew(spw_schedule *self, const spw_history *history) {
    self->margin -= (self->margin + 7) / 8;
    /* Ops that are late may yet come, so the new script starts with them. */
    uint32_t first = spw_follow_oldest(&self->follower);
    while (first < self->follower.cursor && self->script.ops[first].done)
        first++;
    if (make(self, history, origin_of(&self->script, first), false))
        spw_schedule_place(self);
    else
        spw_schedule_stop(self);
}

void spw_schedule_stop(spw_schedule *self) {
    for (uint32_t page = 0; self->active && page < self->ledger.page_end; page++)
        spw_ledger_forget(&self->ledger, page);
    self->active = false;
    self->ram_victim = SPW_NO_PAGE;
    self->fetch = self->write = (spw_answer){.page = SPW_NO_PAGE};
}
