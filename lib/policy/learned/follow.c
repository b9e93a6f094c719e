#include "policy/learned/follow.h"

enum {
    MOST_TRUST = 176,
    NEARBY = 24,    /* ops either side of the cursor, tried when the operands name none */
    WITNESSES = 6,  /* operands that are asked which op they expect */
    STUCK_OPS = 6,  /* the cursor passes over ops that this many others have overtaken */
    SURPRISE = 4,   /* trouble from an op that is unknown or out of place */
    WRONG_BLOCK = 8 /* from another lasting block, which is how another layer shows */
};

typedef struct matcher {
    spw_follower *follower;
    spw_script *script;
    spw_history *history;
    const spw_op *op;
    uint32_t best, best_distance;
    int32_t best_score;
    bool flawless;
} matcher;

void spw_follow_turn(spw_follower *self, const spw_script *script) {
    *self = (spw_follower){.reach = spw_most(script->lap / 8, spw_least(script->lap / 4, 32)),
                           .trouble = self->trouble,
                           .trust = self->trust,
                           .orphans = self->orphans,
                           .lock = self->lock};
}

uint32_t spw_follow_expected(const spw_follower *self, spw_script *script, uint32_t variable) {
    uint32_t *entry = &script->variables[variable].expected;
    while (*entry != SPW_NONE &&
           (spw_entry_done(script, *entry) || script->entries[*entry].op < spw_follow_oldest(self)))
        *entry = script->entries[*entry].next;
    return *entry;
}

static spw_use *operand(const matcher *self, uint32_t index) {
    return spw_history_at(self->history, self->op->first_use + index);
}

enum {
    LASTING = 10, /* a binding can be wrong, but this cannot */
    AS_EXPECTED = 4,
    NEW_AS_EXPECTED = 2,
    POSSIBLE = 1,
    CONTRARY = -2
};

static int32_t score_operand(const spw_script *script, const spw_use *use, const spw_entry *entry) {
    const spw_variable *variable = &script->variables[entry->variable];
    if (entry->flags & SPW_USE_ERRATIC)
        return POSSIBLE;
    if (variable->block == use->block)
        return entry->offset != use->offset ? CONTRARY : variable->renewed ? AS_EXPECTED : LASTING;
    if (spw_script_find(script, use->block) != SPW_NONE)
        return variable->renewed ? 0 : CONTRARY;
    if (variable->block)
        return variable->renewed ? 0 : CONTRARY / 2;
    return entry->size == use->size ? NEW_AS_EXPECTED : POSSIBLE;
}

static void consider(matcher *self, uint32_t index) {
    const spw_script *script = self->script;
    if (self->flawless || index >= script->op_count || index == self->best)
        return;
    const spw_script_op *op = &script->ops[index];
    if (op->done || op->operands != self->op->operands)
        return;
    int32_t score = 0, worst = AS_EXPECTED;
    for (uint32_t i = 0; i < op->operands; i++) {
        const spw_entry *entry = &script->entries[op->first_entry + i];
        int32_t points = score_operand(script, operand(self, i), entry);
        if (entry->mode != operand(self, i)->mode && points-- < AS_EXPECTED)
            return;
        score += points;
        worst = points < worst ? points : worst;
    }
    uint32_t cursor = self->follower->cursor;
    uint32_t distance = index > cursor ? index - cursor : cursor - index;
    if (score < self->best_score || (score == self->best_score && distance >= self->best_distance))
        return;
    self->best = index;
    self->best_score = score;
    self->best_distance = distance;
    self->flawless = worst >= NEW_AS_EXPECTED && distance <= self->follower->reach;
}

static void ask_operand(matcher *self, const spw_ledger *ledger, const spw_use *use) {
    if (!(use->flags & SPW_USE_WHOLE))
        consider(self, spw_ledger_fate(ledger, use->first_page).op);
    uint32_t variable = spw_script_find(self->script, use->block);
    if (variable == SPW_NONE)
        return;
    uint32_t entry = spw_follow_expected(self->follower, self->script, variable);
    for (int i = 0; i < 4 && entry != SPW_NONE; i++, entry = self->script->entries[entry].next)
        consider(self, self->script->entries[entry].op);
}

static void find_match(matcher *self, const spw_ledger *ledger) {
    uint32_t cursor = self->follower->cursor;
    consider(self, cursor);
    for (uint32_t i = 0; i < spw_least(self->op->operands, WITNESSES) && !self->flawless; i++)
        ask_operand(self, ledger, operand(self, i));
    for (uint32_t i = 1; i <= spw_least(NEARBY, self->script->lap / 2) && !self->flawless; i++) {
        consider(self, cursor + i);
        consider(self, cursor - i);
    }
}

/* Returns whether a block turned up where another had been constant. */
static bool bind_operands(matcher *self) {
    spw_script *script = self->script;
    const spw_script_op *op = &script->ops[self->best];
    spw_op *origin = spw_history_op(self->history, op->origin);
    bool wrong = false;
    if (self->best < script->lap)
        origin->repeated = self->follower->lock;
    for (uint32_t i = 0; i < op->operands; i++) {
        const spw_entry *entry = &script->entries[op->first_entry + i];
        const spw_use *model = spw_history_at(self->history, origin->first_use + i);
        spw_use *use = operand(self, i);
        spw_use_repeats(use, model->block, model->spot, origin->newest_block);
        /* A block that lives for longer than a period is older than its twin's last use. */
        if (script->variables[entry->variable].block == use->block && use->block != model->block) {
            use->twin = model->block;
            use->flags &= (uint8_t)~SPW_USE_ERRATIC;
        }
        if (entry->flags & SPW_USE_ERRATIC)
            continue;
        if (use->flags & SPW_USE_ERRATIC)
            wrong = true;
        else if (script->variables[entry->variable].block != use->block) {
            if (self->follower->streak > 2 && use->mode != SPW_OVERWRITE &&
                use->block <= self->op->newest_block)
                self->follower->orphans += SURPRISE;
            spw_script_bind(script, entry->variable, use->block);
        }
    }
    return wrong;
}

/* A lasting block in constant use is always expected somewhere near, in a loop or not. */
static bool is_out_of_place(const matcher *self) {
    const spw_script *script = self->script;
    const spw_script_op *op = &script->ops[self->best];
    if (self->best_distance > self->follower->reach)
        return true;
    for (uint32_t i = 0; i < op->operands; i++) {
        const spw_entry *entry = &script->entries[op->first_entry + i];
        if (script->variables[entry->variable].renewed ||
            self->best_distance <= entry->idle_ops / 8 + (op->operands > 1))
            return false;
    }
    return true;
}

static void reassure(spw_follower *self) {
    self->trouble -= self->trouble > 0;
    self->trust += self->trust < MOST_TRUST;
}

static void move_cursor(spw_follower *self, const spw_script *script, uint32_t op) {
    self->horizon = spw_most(self->horizon, op + 1);
    if (op > self->cursor)
        self->leap = self->stuck++ ? spw_least(self->leap, op) : op;
    if (self->stuck == STUCK_OPS)
        self->cursor = self->leap;
    for (; script->ops[self->cursor].done; self->cursor++)
        self->stuck = 0;
}

uint32_t spw_follow(spw_follower *self, spw_script *script, spw_history *history,
                    const spw_ledger *ledger) {
    matcher match = {.follower = self,
                     .script = script,
                     .history = history,
                     .op = spw_history_op(history, history->op_count - 1),
                     .best = SPW_NONE};
    find_match(&match, ledger);
    if (match.best == SPW_NONE || !spw_history_has(history, script->ops[match.best].origin)) {
        self->trouble += SURPRISE;
        self->streak = 0;
        return SPW_NONE;
    }
    script->ops[match.best].done = true;
    self->matches++;
    self->streak = match.best_distance ? 0 : self->streak + 1;
    self->orphans = self->streak ? self->orphans - (self->orphans && self->matches % 2) : 0;
    if (bind_operands(&match))
        self->trouble += WRONG_BLOCK;
    else if (is_out_of_place(&match))
        self->trouble += SURPRISE;
    else
        reassure(self);
    move_cursor(self, script, match.best);
    return match.best;
}
