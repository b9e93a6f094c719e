/* Gives pages their fates as the program runs, and corrects the plan where the two part. */
#include "policy/learned/schedule.h"

/* A page with no prediction is kept for a while, since it was used of late, and then given up. */
static spw_fate guess(const spw_schedule *self) {
    return (spw_fate){.op = self->follower.cursor + self->follower.reach, .blind = true};
}

static bool leaves(const spw_plan *plan, const spw_piece *piece, uint32_t index, uint32_t page) {
    uint32_t spill = piece->spill[plan->level];
    if (spill && piece->combed[plan->level])
        return spw_comb_before(&plan->comb, page + 1) > spw_comb_before(&plan->comb, page);
    return piece->pages - index <= spill;
}

/* The fate of `page`, which is `index` pages into `piece`. */
static spw_fate planned(const spw_schedule *self, const spw_piece *piece, uint32_t index,
                        uint32_t page) {
    spw_fate fate = {.op = piece->end,
                     .blind = self->script.entries[piece->to].flags & SPW_USE_BLIND};
    /* With nothing to start early, the choice is better left until room is wanted. */
    for (uint32_t level = 0; self->host->prefetch && level < self->ledger.level_count; level++)
        if (leaves(&self->plans[level], piece, index, page))
            fate.doom = level + 1;
    return fate;
}

void spw_schedule_place(spw_schedule *self) {
    spw_ledger *ledger = &self->ledger;
    for (uint32_t i = self->pieces.count; i--;) {
        const spw_piece *piece = &self->pieces.items[i];
        for (uint32_t at = 0; piece->from == SPW_NONE && at < piece->pages; at++) {
            uint32_t page = piece->offset + at;
            spw_fate fate = planned(self, piece, at, page);
            if (piece->gone && ledger->records[page].early)
                fate.doom = spw_least(fate.doom, ledger->records[page].gone);
            spw_ledger_set(ledger, page, fate, false);
        }
    }
    for (uint32_t level = 0; level < ledger->level_count; level++)
        for (uint32_t page;
             (page = spw_ledger_oldest(ledger, level, SPW_QUEUE_LIMBO)) != SPW_NO_PAGE;)
            spw_ledger_set(ledger, page, guess(self), false);
}

static void set_pages(spw_schedule *self, const spw_use *use, spw_fate fate) {
    for (uint32_t i = 0; i < use->pages; i++)
        spw_ledger_set(&self->ledger, use->first_page + i, fate, true);
}

/* An unforeseen use does not undo what is expected of its pages. */
static void settle_stray(spw_schedule *self, const spw_use *use) {
    for (uint32_t page = use->first_page; page < use->first_page + use->pages; page++) {
        spw_fate fate = spw_ledger_fate(&self->ledger, page);
        bool expected = fate.op != SPW_NONE && fate.op >= self->follower.cursor && !fate.blind;
        spw_ledger_set(&self->ledger, page, expected ? fate : guess(self), true);
    }
}

/* Stretches the pieces of `entry` over `use`, whose size may have changed. */
static void settle_pieces(spw_schedule *self, const spw_use *use, const spw_entry *entry) {
    const spw_piece *pieces = self->pieces.items;
    uint32_t covered = 0;
    for (uint32_t at = entry->first_piece; at != SPW_NONE; at = pieces[at].next)
        covered += pieces[at].pages;
    if (covered < entry->pages)
        set_pages(self, use, guess(self));
    for (uint32_t at = entry->first_piece; at != SPW_NONE; at = pieces[at].next) {
        const spw_piece *piece = &pieces[at];
        uint64_t first = (uint64_t)piece->offset * use->pages / entry->pages;
        uint64_t end = (uint64_t)(piece->offset + piece->pages) * use->pages / entry->pages;
        for (uint64_t i = 0; first + i < end; i++) {
            uint64_t index = use->pages == entry->pages ? i : i * piece->pages / (end - first);
            uint32_t page = (uint32_t)(use->first_page + first + i);
            spw_ledger_set(&self->ledger, page, planned(self, piece, (uint32_t)index, page), true);
        }
    }
}

/* When the readers of a block change places, its next use is the first that is still to come. */
static void settle_large(spw_schedule *self, const spw_use *use, uint32_t index) {
    const spw_entry *entries = self->script.entries, *entry = &entries[index];
    uint32_t next = spw_follow_expected(&self->follower, &self->script, entry->variable);
    if (next != SPW_NONE && entries[next].flags & entry->flags & SPW_USE_WHOLE) {
        if (next < index && entries[next].op >= self->follower.cursor) {
            set_pages(self, use, (spw_fate){.op = entries[next].op});
            return;
        }
        if (next > index && entries[entries[next].previous].flags & SPW_USE_WHOLE &&
            entries[entries[next].previous].mode)
            entry = &entries[entries[next].previous];
    }
    settle_pieces(self, use, entry);
}

static uint32_t next_tenant(spw_schedule *self, uint32_t page) {
    uint32_t cursor = self->follower.cursor;
    return spw_tenants_next(&self->tenants, &self->script, page, cursor - spw_least(cursor, 8));
}

/* The plan supposed that the page would have last period's tenants. It holds if they agree. */
static void settle_small(spw_schedule *self, const spw_use *use, const spw_entry *entry) {
    uint32_t page = use->first_page, foreseen = entry->heap_page;
    spw_tenants_expect(&self->tenants, &self->script, page,
                       spw_follow_expected(&self->follower, &self->script, entry->variable));
    spw_fate fate = {.op = next_tenant(self, page)};
    if (fate.op == SPW_NONE) {
        fate = guess(self);
    } else if (entry->first_piece != SPW_NONE) {
        const spw_piece *piece = &self->pieces.items[entry->first_piece];
        if (fate.op > entry->op && fate.op + (piece->end - entry->op) / 8 >= piece->end)
            fate.doom = planned(self, piece, 0, page).doom;
    }
    spw_ledger_set(&self->ledger, page, fate, true);
    if (foreseen == SPW_NO_PAGE || foreseen == page)
        return;
    fate = spw_ledger_fate(&self->ledger, foreseen);
    if (fate.op == entry->op) {
        fate.op = next_tenant(self, foreseen);
        spw_ledger_set(&self->ledger, foreseen, fate.op == SPW_NONE ? guess(self) : fate, false);
    }
}

static void settle(spw_schedule *self, const spw_use *use, uint32_t index) {
    const spw_entry *entry = index == SPW_NONE ? NULL : &self->script.entries[index];
    if (!entry || (entry->flags | use->flags) & SPW_USE_ERRATIC)
        settle_stray(self, use);
    else if (use->flags & SPW_USE_SMALL)
        settle_small(self, use, entry);
    else
        settle_large(self, use, index);
}

static void give_up_overdue(spw_schedule *self, uint32_t level, spw_queue queue) {
    spw_ledger *ledger = &self->ledger;
    for (uint32_t page; (page = spw_ledger_soonest(ledger, level, queue)) != SPW_NO_PAGE;) {
        if (spw_ledger_fate(ledger, page).op >= spw_follow_oldest(&self->follower))
            break;
        spw_fate fate = {.op = next_tenant(self, page)};
        if (fate.op < spw_follow_oldest(&self->follower))
            fate.op = self->follower.cursor;
        spw_ledger_set(ledger, page, fate, false);
    }
}

/* Larger shapes or a lower budget show as a load that will not fit. The furthest pages make way. */
static void relieve(spw_schedule *self, uint32_t level) {
    spw_ledger *ledger = &self->ledger;
    uint32_t op = SPW_NONE;
    int64_t excess = 0;
    for (uint32_t page; (page = spw_ledger_latest(ledger, level, SPW_QUEUE_KEPT)) != SPW_NO_PAGE;) {
        spw_fate fate = spw_ledger_fate(ledger, page);
        if (fate.op != op)
            excess = spw_load_peak(&ledger->levels[level].load, self->follower.cursor, fate.op) -
                     spw_schedule_capacity(self, level);
        if (excess-- <= 0)
            break;
        op = fate.op;
        fate.doom = level + 1;
        spw_ledger_set(ledger, page, fate, false);
    }
}

void spw_schedule_op(spw_schedule *self, spw_history *history) {
    self->resting = false;
    uint32_t match = spw_follow(&self->follower, &self->script, history, &self->ledger);
    const spw_op *op = spw_history_op(history, history->op_count - 1);
    for (uint32_t i = 0; i < op->operands; i++)
        settle(self, spw_history_at(history, op->first_use + i),
               match == SPW_NONE ? SPW_NONE : self->script.ops[match].first_entry + i);
    for (uint32_t level = 0; level < self->ledger.level_count; level++) {
        if (match != SPW_NONE)
            spw_plan_count_op(&self->pieces, &self->script, match, level, -1,
                              &self->ledger.levels[level].load);
        give_up_overdue(self, level, SPW_QUEUE_KEPT);
        give_up_overdue(self, level, SPW_QUEUE_HOLE);
        if (self->host->prefetch)
            relieve(self, level);
    }
}

static void enter(spw_schedule *self, uint32_t page) {
    spw_ledger *ledger = &self->ledger;
    if (spw_ledger_fate(ledger, page).op == SPW_NONE)
        spw_ledger_set(ledger, page, (spw_fate){.op = self->follower.cursor, .blind = true}, false);
    else
        spw_ledger_moved(ledger, page, 0);
}

/* It has left the fast tier whatever its state says, which may not be settled yet. */
static void evicted(spw_schedule *self, uint32_t page) {
    spw_ledger *ledger = &self->ledger;
    uint32_t state = self->host->page_state(self->host, page) & ~(1U << self->host->fast_tier);
    if (ledger->records[page].early)
        self->margin = spw_least(self->margin + 1, self->plans[0].capacity / 4);
    if (ledger->records[page].known)
        spw_ledger_moved(ledger, page, spw_ledger_gone(ledger, state));
}

void spw_schedule_notice(spw_schedule *self, const spw_event *event) {
    if (event->kind == SPW_EVENT_FREE && event->block_bytes < self->host->page_bytes)
        return;
    if (event->kind == SPW_EVENT_FREE) {
        uint32_t variable = spw_script_find(&self->script, event->block);
        self->resting |= variable != SPW_NONE && !self->script.variables[variable].renewed;
    }
    for (uint32_t page = event->first_page; page < event->first_page + event->page_count; page++) {
        if (event->kind == SPW_EVENT_ENTER)
            enter(self, page);
        else if (event->kind == SPW_EVENT_LEAVE && event->mode == SPW_CAUSE_EVICTED)
            evicted(self, page);
        else
            spw_ledger_forget(&self->ledger, page);
    }
}
