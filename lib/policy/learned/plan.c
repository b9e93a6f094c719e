#include "policy/learned/plan.h"

typedef struct planner {
    spw_plan *plan;
    spw_pieces *pieces;
    spw_script *script;
    spw_load *load;
    uint32_t peak;       /* the most pages that are ever live */
    uint32_t long_ops;   /* a piece that lasts this long is one of the longest */
    uint32_t long_pages; /* the pages in such pieces at any op; 0 if this is no sweep */
    uint32_t long_piece; /* their mean size */

} planner;

static bool is_in_first_lap(const planner *self, const spw_piece *piece) {
    return piece->from != SPW_NONE && piece->start <= self->script->lap;
}

static uint32_t length_of(const spw_piece *piece) {
    return piece->end > piece->start ? piece->end - piece->start : 0;
}

static bool ends_blind(const planner *self, const spw_piece *piece) {
    return self->script->entries[piece->to].flags & SPW_USE_BLIND;
}

static bool is_long(const planner *self, const spw_piece *piece) {
    return length_of(piece) >= self->long_ops;
}

static uint32_t own_pages(const spw_script *script, uint32_t op) {
    uint32_t pages = 0, first = script->ops[op].first_entry;
    for (uint32_t i = 0; i < script->ops[op].operands; i++)
        pages += script->entries[first + i].own_pages;
    return pages;
}

static void clear_load(const planner *self) {
    spw_load_reset(self->load, self->script->op_count);
}

static void load_ops_alone(const planner *self) {
    clear_load(self);
    for (uint32_t op = 0; op < self->script->op_count; op++)
        spw_load_add(self->load, op, op + 1, own_pages(self->script, op));
}

/* The fewest pages that the long pieces of one lap, wrapped round, hold at any op. */
static uint32_t count_long_pages(const planner *self) {
    uint32_t lap = self->script->lap;
    clear_load(self);
    for (uint32_t i = 0; i < self->pieces->count; i++) {
        const spw_piece *piece = &self->pieces->items[i];
        if (!is_in_first_lap(self, piece) || !is_long(self, piece))
            continue;
        spw_load_add(self->load, piece->start, spw_least(piece->end, lap), -(int64_t)piece->pages);
        if (piece->end > lap)
            spw_load_add(self->load, 0, piece->end - lap, -(int64_t)piece->pages);
    }
    return (uint32_t)-spw_load_peak(self->load, 0, lap);
}

/* In a sweep, most pages are in the longest pieces, which are all alike. Belady's rule spills them
 * in one burst, which leaves the movers idle for the rest of the lap; any others cost the same. */
static void find_sweep(planner *self) {
    uint32_t longest = 0, excess = self->peak - self->plan->capacity;
    for (uint32_t i = 0; i < self->pieces->count; i++)
        if (is_in_first_lap(self, &self->pieces->items[i]))
            longest = spw_most(longest, length_of(&self->pieces->items[i]));
    self->long_ops = spw_most(longest - longest / 8, 1);
    uint32_t all = count_long_pages(self);
    if (all < excess || all < self->peak - self->peak / 4)
        return;
    self->long_pages = all;
    uint64_t pages = 0, count = 0;
    for (uint32_t i = 0; i < self->pieces->count; i++) {
        const spw_piece *piece = &self->pieces->items[i];
        if (is_in_first_lap(self, piece) && is_long(self, piece)) {
            pages += piece->pages;
            count++;
            self->script->entries[piece->to % (self->script->entry_count / 2)].ends_long = true;
        }
    }
    self->long_piece = (uint32_t)(pages / spw_most(count, 1));
}

/* Spreading out the holes that `lru` left costs fetches once. The first plan takes its share of the
 * pages that are idle already, so that the very next lap is even. */
static bool is_swept(const planner *self, const spw_piece *piece) {
    if (piece->from == SPW_NONE)
        return self->plan->first && self->script->entries[piece->to].ends_long;
    return is_long(self, piece);
}

static uint32_t first_page_of(const planner *self, const spw_piece *piece) {
    if (piece->from == SPW_NONE)
        return piece->offset;
    const spw_entry *from = &self->script->entries[piece->from];
    return self->script->variables[from->variable].first_page + from->offset + piece->offset;
}

static uint32_t sweep_share(const planner *self, const spw_piece *piece) {
    if (!self->long_pages || !is_swept(self, piece))
        return 0;
    uint32_t first = first_page_of(self, piece);
    return spw_comb_before(&self->plan->comb, first + piece->pages) -
           spw_comb_before(&self->plan->comb, first);
}

/* Belady's rule with `slack` pages held back. Returns the pages that one lap spills. */
static uint64_t mark(const planner *self, uint32_t slack) {
    uint32_t level = self->plan->level;
    int64_t room = (int64_t)self->plan->capacity - slack;
    uint64_t spills = 0;
    load_ops_alone(self);

    for (uint32_t i = 0; i < self->pieces->count; i++) {
        spw_piece *piece = &self->pieces->items[i];

        uint32_t share = sweep_share(self, piece);
        int64_t keep = piece->gone > level ? 0 : piece->pages - share;
        if (keep && length_of(piece) && self->peak > room) {
            int64_t fits = room - spw_load_peak(self->load, piece->start, piece->end);
            keep = fits < 0 ? 0 : fits < keep ? fits : keep;
        }
        spw_load_add(self->load, piece->start, piece->end, keep);
        piece->spill[level] = piece->pages - (uint32_t)keep;
        piece->combed[level] = share == piece->spill[level];
        spills += is_in_first_lap(self, piece) ? piece->spill[level] : 0;
    }
    return spills;
}

/* A sweep needs room for the moves under way in both directions, or nothing overlaps. */
static uint32_t sweep_slack(const planner *self) {
    const spw_plan *plan = self->plan;
    uint64_t excess = self->peak - plan->capacity;
    uint64_t piece_spill = (uint64_t)self->long_piece * excess / self->long_pages + 1;
    uint32_t wanted = spw_least(2 * (plan->depth + piece_spill), spw_most(excess / 16, 2));
    return spw_least(spw_most(wanted, excess * plan->waste / 100), plan->capacity / 4);
}

/* Slack costs a fetch for each page at each peak, so try it, and cut it if there were many. */
static void mark_with_slack(planner *self) {
    spw_plan *plan = self->plan;
    plan->slack = 0;
    if (self->long_pages) {
        plan->slack = sweep_slack(self);
        /* Whole tiles if there is room: they are quicker to move, and to map. */
        uint32_t widest = spw_most(plan->slack / 4, 1);
        plan->comb = (spw_comb){
            .part = spw_least(self->peak - plan->capacity + plan->slack, self->long_pages),
            .whole = self->long_pages,
            .width = spw_least(self->long_piece, widest)};
    }
    plan->spills = mark(self, plan->slack);
    if (self->long_pages || !plan->depth)
        return;
    uint64_t fewest = plan->spills, allowed = fewest * plan->waste / 100;
    plan->slack = spw_least(allowed, plan->capacity / 8);
    if (plan->slack)
        plan->spills = mark(self, plan->slack);
    uint64_t extra = plan->spills > fewest ? plan->spills - fewest : 0;
    if (extra && extra > allowed) {
        plan->slack = (uint32_t)(plan->slack * allowed / extra);
        plan->spills = mark(self, plan->slack);
    }
}

static void set_barriers(const planner *self) {
    spw_script_op *ops = self->script->ops;
    uint32_t level = self->plan->level;

    for (uint32_t op = 0; op <= self->script->op_count; op++)
        ops[op].barrier[level] = SPW_NONE;
    for (uint32_t i = self->pieces->count; i--;) {
        const spw_piece *piece = &self->pieces->items[i];
        if (piece->spill[level] && !ends_blind(self, piece) && piece->from != SPW_NONE)
            ops[piece->start - 1].barrier[level] = piece->end;
    }
    for (uint32_t op = self->script->op_count; op--;)
        ops[op].barrier[level] = spw_least(ops[op].barrier[level], ops[op + 1].barrier[level]);
}

void spw_plan_count_op(const spw_pieces *pieces, const spw_script *script, uint32_t op,
                       uint32_t level, int sign, spw_load *load) {
    spw_load_add(load, op, op + 1, (int64_t)sign * own_pages(script, op));
    for (uint32_t i = script->ops[op].first_entry; i < script->ops[op + 1].first_entry; i++) {
        for (uint32_t at = script->entries[i].first_piece; at != SPW_NONE;) {
            const spw_piece *piece = &pieces->items[at];
            spw_load_add(load, piece->start, piece->end,
                         (int64_t)sign * (piece->pages - piece->spill[level]));
            at = piece->next;
        }
    }
}

void spw_plan_make(spw_plan *plan, spw_pieces *pieces, spw_script *script, spw_load *load) {
    planner self = {.plan = plan, .pieces = pieces, .script = script, .load = load};
    load_ops_alone(&self);
    for (uint32_t i = 0; i < pieces->count; i++)
        spw_load_add(load, pieces->items[i].start, pieces->items[i].end, pieces->items[i].pages);
    self.peak = (uint32_t)spw_load_peak(load, 0, script->op_count);
    if (plan->depth && self.peak > plan->capacity)
        find_sweep(&self);
    mark_with_slack(&self);
    set_barriers(&self);
    clear_load(&self);
    for (uint32_t op = 0; op < script->op_count; op++)
        spw_plan_count_op(pieces, script, op, plan->level, 1, load);
}
