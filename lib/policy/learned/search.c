#include "policy/learned/search.h"

enum {
    CREDIT_PER_OP = 16,
    MOST_CREDIT = 1 << 19,
    CHAIN = 16,          /* earlier ops with the same anchor that are tried */
    JITTER = 8,          /* how far out of place an op may be */
    MISS = 4,            /* the cost of an op with no counterpart; a sure match scores 2 */
    PATIENCE = 32,       /* a comparison ends this far below its best score */
    ENOUGH = 8,          /* with a lasting block in common */
    ENOUGH_UNNAMED = 96, /* on sizes alone */
};

bool spw_search_init(spw_search *self, const spw_history *history) {
    *self = (spw_search){.latest = calloc(history->use_mask + 1, sizeof *self->latest),
                         .credit = MOST_CREDIT};
    return self->latest;
}

void spw_search_free(spw_search *self) {
    free(self->latest);
}

bool spw_search_charge(spw_search *self, const spw_history *history, uint64_t work) {
    self->credit += (int64_t)(history->op_count - self->credited) * CREDIT_PER_OP;
    self->credited = history->op_count;
    if (self->credit > MOST_CREDIT)
        self->credit = MOST_CREDIT;
    self->credit -= (int64_t)work;
    return self->credit >= 0;
}

/* Records `op` under `hash`, and returns the distance to the op that was there, or 0. */
static uint32_t exchange(spw_search *self, const spw_history *history, uint32_t hash, uint64_t op) {
    uint32_t *slot = &self->latest[hash & history->use_mask];
    uint32_t distance = *slot ? (uint32_t)op + 1 - *slot : 0;
    *slot = (uint32_t)op + 1;
    return distance;
}

/* An op's anchor is its modes and its oldest block, which is the one most likely to last. */
static void index_op(spw_search *self, spw_history *history, uint64_t number) {
    spw_op *op = spw_history_op(history, number);
    const spw_use *oldest = spw_history_at(history, op->first_use);
    uint32_t modes = 0, sizes = 0;
    for (uint32_t i = 0; i < op->operands; i++) {
        const spw_use *use = spw_history_at(history, op->first_use + i);
        modes = spw_mix(modes, use->mode);
        sizes = spw_mix(sizes, use->size);
        if (use->block < oldest->block)
            oldest = use;
    }
    op->anchor = spw_mix(spw_mix(modes, oldest->block), oldest->spot);
    op->since_same = exchange(self, history, op->anchor, number);
    uint32_t pair = spw_mix(op->anchor, spw_history_op(history, number - 1)->anchor);
    self->by_pair = exchange(self, history, pair, number);
    self->sizes = (self->sizes << 8) + spw_mix(modes, sizes);
    self->by_sizes = exchange(self, history, spw_mix(0, self->sizes), number);
}

static void index_new_ops(spw_search *self, spw_history *history) {
    if (history->op_count - self->indexed > history->op_mask)
        self->indexed = history->op_count - history->op_mask;
    for (; self->indexed < history->op_count; self->indexed++)
        if (spw_history_has(history, self->indexed))
            index_op(self, history, self->indexed);
}

typedef enum likeness {
    UNLIKE,
    MOSTLY,  /* a few operands are other blocks: another layer, or another batch */
    RESIZED, /* every block is renewed, at another size */
    RENEWED,
    SAME, /* a lasting block is in both */
} likeness;

static likeness compare_ops(const spw_history *history, uint64_t later, uint64_t earlier) {
    const spw_op *a = spw_history_op(history, later), *b = spw_history_op(history, earlier);
    if (a->operands != b->operands)
        return UNLIKE;
    uint32_t same = 0, resized = 0, other = 0;
    for (uint32_t i = 0; i < a->operands; i++) {
        const spw_use *now = spw_history_at(history, a->first_use + i);
        const spw_use *then = spw_history_at(history, b->first_use + i);
        if (now->mode != then->mode)
            return UNLIKE;
        if (now->block > b->newest_block)
            resized += now->size != then->size;
        else if (now->block == then->block && now->spot == then->spot)
            same++;
        else
            other++;
    }
    if (other)
        return 2 * other <= a->operands ? MOSTLY : UNLIKE;
    return same ? SAME : resized ? RESIZED : RENEWED;
}

/* A comparison of the history with itself, going backwards. */
typedef struct walk {
    const spw_history *history;
    uint64_t op;
    uint64_t distance; /* follows the shift that an added or dropped op leaves */
    int32_t jitter;
    int32_t shift; /* of the last op's counterpart */
    uint64_t counterpart;
} walk;

static walk start_walk(const spw_history *history, uint32_t period) {
    return (walk){.history = history,
                  .op = history->op_count,
                  .distance = period,
                  .jitter = (int32_t)spw_least(JITTER, period / 16)};
}

static bool can_walk(const walk *self) {
    return self->op > self->distance &&
           spw_history_has(self->history, self->op - 1 - self->distance);
}

static likeness take_step(walk *self) {
    likeness best = UNLIKE;
    int32_t best_shift = 0;
    self->op--;
    for (int32_t i = 0; i <= 2 * self->jitter && best < RENEWED; i++) {
        int32_t shift = i & 1 ? (i + 1) / 2 : -i / 2;
        uint64_t earlier = self->op - self->distance - (uint64_t)(int64_t)shift;
        if (earlier >= self->op || !spw_history_has(self->history, earlier))
            continue;
        likeness found = compare_ops(self->history, self->op, earlier);
        if (found > best) {
            best = found;
            best_shift = shift;
            self->counterpart = earlier;
        }
    }
    if (best >= RENEWED && best_shift == self->shift)
        self->distance += (uint64_t)(int64_t)best_shift;
    self->shift = best_shift;
    return best;
}

/* A block in constant use matches by chance, and so does a near miss, so both count for less. */
static int32_t score_step(const walk *self, likeness found) {
    uint32_t since_same = spw_history_op(self->history, self->op)->since_same;
    if (found == SAME)
        return !self->shift + (since_same >= self->distance / 4);
    if (found == RENEWED || found == RESIZED)
        return !self->shift;
    return found == MOSTLY ? -1 : -MISS;
}

typedef struct trial {
    uint32_t period;
    int32_t score;
    uint32_t length; /* ops compared */
} trial;

static trial try_period(spw_search *self, const spw_history *history, uint32_t period,
                        uint32_t longest) {
    trial result = {.period = period};
    walk back = start_walk(history, period);
    int32_t score = 0;
    bool named = false;
    while (result.length < longest && can_walk(&back) && score >= 0 &&
           score > result.score - PATIENCE) {
        likeness found = take_step(&back);
        named |= found == SAME;
        score += score_step(&back, found);
        if (score > result.score && (named || score >= ENOUGH_UNNAMED))
            result.score = score;
        result.length++;
        self->credit -= found < RENEWED ? 1 + back.jitter : 1;
    }
    return result;
}

typedef struct contest {
    spw_search *search;
    const spw_history *history;
    uint32_t longest;
    trial best;
} contest;

static void enter(contest *self, uint32_t period) {
    const spw_history *history = self->history;
    if (!period || period == self->best.period || period >= history->op_count)
        return;
    uint64_t earlier = history->op_count - 1 - period;
    /* Half of the history is left for the period to grow, and for the comparison. */
    if (period > history->op_mask / 2 || !spw_history_has(history, earlier) ||
        history->use_count - spw_history_op(history, earlier)->first_use > history->use_mask / 2)
        return;
    if (self->best.length == self->longest && period % self->best.period == 0)
        return;
    if (compare_ops(history, history->op_count - 1, earlier) < RESIZED)
        return;
    trial result = try_period(self->search, history, period, self->longest);
    if (result.score >= ENOUGH && result.score > self->best.score + self->best.score / 4)
        self->best = result;
}

uint32_t spw_search_period(spw_search *self, spw_history *history, uint32_t current) {
    if (!spw_search_charge(self, history, 0))
        return 0;
    index_new_ops(self, history);
    contest all = {self, history, 64 + (uint32_t)self->credit / (2 * CHAIN), {0}};
    if (current)
        all.best = try_period(self, history, current, all.longest);
    uint64_t last = history->op_count - 1, op = last;
    for (int link = 0; link < CHAIN; link++) {
        uint32_t since_same = spw_history_op(history, op)->since_same;
        op -= since_same;
        if (!since_same || !spw_history_has(history, op))
            break;
        enter(&all, (uint32_t)(last - op));
    }
    enter(&all, self->by_pair);
    enter(&all, self->by_sizes);
    return all.best.period == current ? 0 : all.best.period;
}

void spw_search_pair(spw_history *history, uint32_t period) {
    uint64_t first = history->op_count - period;
    for (uint64_t i = spw_history_op(history, first)->first_use; i < history->use_count; i++) {
        spw_history_at(history, i)->twin = 0;
        spw_history_at(history, i)->flags &= (uint8_t)~SPW_USE_ERRATIC;
    }
    walk back = start_walk(history, period);
    for (int32_t health = PATIENCE; health > 0 && back.op > first && can_walk(&back);) {
        likeness found = take_step(&back);
        health += found == UNLIKE ? -MISS : health < PATIENCE;
        if (found < RESIZED)
            continue;
        const spw_op *now = spw_history_op(history, back.op);
        const spw_op *then = spw_history_op(history, back.counterpart);
        for (uint32_t i = 0; i < now->operands; i++) {
            const spw_use *model = spw_history_at(history, then->first_use + i);
            spw_use_repeats(spw_history_at(history, now->first_use + i), model->block, model->spot,
                            then->newest_block);
        }
    }
}
