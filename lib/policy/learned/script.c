#include "policy/learned/script.h"

typedef struct spw_binding {
    uint64_t block;
    uint32_t variable;
} spw_binding;

void spw_script_free(spw_script *self) {
    free(self->ops);
    free(self->entries);
    free(self->variables);
    free(self->bindings);
}

static spw_binding *find_binding(const spw_script *self, uint64_t block) {
    uint32_t slot = spw_mix(0, block) & self->binding_mask;
    while (self->bindings[slot].block && self->bindings[slot].block != block)
        slot = (slot + 1) & self->binding_mask;
    return &self->bindings[slot];
}

uint32_t spw_script_find(const spw_script *self, uint64_t block) {
    const spw_binding *binding = find_binding(self, block);
    bool bound = binding->block && self->variables[binding->variable].block == block;
    return bound ? binding->variable : SPW_NONE;
}

void spw_script_bind(spw_script *self, uint32_t variable, uint64_t block) {
    spw_binding *binding = find_binding(self, block);
    if (binding->block && self->variables[binding->variable].block == block) {
        /* Two ops that look alike were taken for each other, so their blocks change places. */
        uint64_t other = self->variables[variable].block;
        self->variables[binding->variable].block = other;
        if (other)
            find_binding(self, other)->variable = binding->variable;
    }
    *binding = (spw_binding){block, variable};
    self->variables[variable].block = block;
}

static uint32_t add_variable(spw_script *self, uint32_t first_page, uint32_t pages, bool small) {
    self->variables[self->variable_count] = (spw_variable){.first_page = first_page,
                                                           .pages = pages,
                                                           .successor = SPW_NONE,
                                                           .expected = SPW_NONE,
                                                           .last = SPW_NONE,
                                                           .small = small};
    return self->variable_count++;
}

/* The variable of a use in the period itself: lap zero, so to speak. */
static uint32_t past_variable(spw_script *self, const spw_use *use) {
    if (use->flags & SPW_USE_ERRATIC)
        return add_variable(self, use->first_page, use->pages, false);
    uint32_t index = spw_script_find(self, use->block);
    if (index == SPW_NONE) {
        index = add_variable(self, use->first_page - use->offset, use->block_pages,
                             use->flags & SPW_USE_SMALL);
        spw_script_bind(self, index, use->block);
    }
    spw_variable *variable = &self->variables[index];
    variable->freed |= !use->mode;
    if (use->mode)
        variable->twin = use->twin;
    return index;
}

static void copy_period(spw_script *self, const spw_history *history, uint64_t first,
                        uint32_t lock) {
    for (uint64_t number = first; number < history->op_count; number++) {
        const spw_op *op = spw_history_op(history, number);
        if (op->repeated == lock)
            continue;
        self->ops[self->lap] = (spw_script_op){
            .origin = number, .first_entry = self->entry_count, .operands = op->operands};
        for (uint64_t i = op->first_use, end = spw_history_end(history, number); i < end; i++) {
            const spw_use *use = spw_history_at(history, i);
            self->entries[self->entry_count++] = (spw_entry){
                .variable = past_variable(self, use),
                .op = self->lap,
                .offset = use->flags & SPW_USE_ERRATIC ? 0 : use->offset,
                .pages = use->pages,
                .size = use->size,
                .mode = use->mode,
                .flags = use->flags,
                .heap_page = SPW_NO_PAGE,
            };
        }
        self->lap++;
    }
}

/* A live block that has taken over from its twin will do what the twin went on to do. */
static void link_twins(spw_script *self) {
    for (uint32_t index = 0; index < self->variable_count; index++) {
        spw_variable *variable = &self->variables[index];
        variable->renewed = variable->twin || variable->freed || !variable->block;
        if (!variable->twin || variable->freed)
            continue;
        uint32_t twin = spw_script_find(self, variable->twin);
        if (twin != SPW_NONE)
            self->variables[twin].successor = index;
    }
}

static uint32_t successor(spw_script *self, uint32_t index) {
    spw_variable *variable = &self->variables[index];
    if (variable->successor == SPW_NONE && !variable->renewed)
        return index;
    if (variable->successor == SPW_NONE) {
        variable->successor =
            add_variable(self, variable->first_page, variable->pages, variable->small);
        self->variables[variable->successor].renewed = true;
    }
    return variable->successor;
}

/* Moves an entry on by one lap, and appends it to its new variable. */
static void advance_entry(spw_script *self, uint32_t index) {
    spw_entry *entry = &self->entries[index];
    entry->variable = successor(self, entry->variable);
    spw_variable *variable = &self->variables[entry->variable];
    entry->offset = spw_least(entry->offset, variable->pages - 1);
    if (entry->flags & SPW_USE_WHOLE || entry->pages > variable->pages - entry->offset)
        entry->pages = variable->pages - entry->offset;
    entry->previous = variable->last;
    entry->next = SPW_NONE;
    *(variable->last == SPW_NONE ? &variable->expected : &self->entries[variable->last].next) =
        index;
    variable->last = index;
}

static void play_twice(spw_script *self) {
    uint32_t entries = self->entry_count;
    for (uint32_t i = 0; i < entries; i++)
        advance_entry(self, i);
    for (uint32_t i = 0; i < entries; i++) {
        self->entries[entries + i] = self->entries[i];
        self->entries[entries + i].op += self->lap;
        advance_entry(self, entries + i);
    }
    for (uint32_t i = 0; i < self->lap; i++) {
        self->ops[self->lap + i] = self->ops[i];
        self->ops[self->lap + i].first_entry += entries;
    }
    self->op_count = 2 * self->lap;
    self->entry_count = 2 * entries;
    self->ops[self->op_count] = (spw_script_op){.first_entry = self->entry_count};
}

static bool make_room(spw_script *self, uint64_t ops, uint64_t uses) {
    /* Each use binds a block now, and may bind another in each lap. */
    uint32_t slots = 4;
    while (slots < 4 * uses)
        slots *= 2;
    if (!SPW_RESERVE(self->ops, self->op_room, 2 * ops + 1) ||
        !SPW_RESERVE(self->entries, self->entry_room, 2 * uses) ||
        !SPW_RESERVE(self->variables, self->variable_room, 3 * uses) ||
        !SPW_RESERVE(self->bindings, self->binding_room, slots))
        return false;
    memset(self->bindings, 0, slots * sizeof *self->bindings);
    self->binding_mask = slots - 1;
    return true;
}

bool spw_script_write(spw_script *self, const spw_history *history, uint64_t first, uint32_t lock) {
    if (!spw_history_has(history, first) ||
        !make_room(self, history->op_count - first,
                   history->use_count - spw_history_op(history, first)->first_use))
        return false;
    self->lap = self->entry_count = self->variable_count = 0;
    self->end = history->op_count;
    copy_period(self, history, first, lock);
    link_twins(self);
    play_twice(self);
    return self->lap;
}
