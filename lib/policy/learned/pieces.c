/* Cuts a script into pieces. Each page of each variable is a cell that remembers its latest entry;
 * variables that share a page share its cell. */
#include "policy/learned/plan.h"

typedef struct spw_cell {
    uint32_t entry; /* plus the stamp, so that cells need no clearing between scripts */
} spw_cell;

typedef struct cutter {
    spw_pieces *pieces;
    spw_script *script;
    spw_gone_fn gone;
    const void *context;
} cutter;

void spw_pieces_free(spw_pieces *self) {
    free(self->items);
    free(self->cells);
    free(self->shared);
}

/* A shared page has two cells: the second counts its tenants. */
static uint32_t *tenants(const spw_pieces *self, const spw_variable *variable) {
    return &self->cells[variable->cell + 1].entry;
}

static uint64_t number_cells(spw_pieces *self, spw_script *script) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < script->variable_count; i++) {
        spw_variable *variable = &script->variables[i];
        if (variable->last == SPW_NONE)
            continue;
        uint32_t *first = &self->shared[variable->first_page];
        const spw_variable *other = &script->variables[*first < i ? *first : i];
        if (variable->small && other != variable && other->small && other->last != SPW_NONE &&
            other->first_page == variable->first_page) {
            variable->cell = other->cell;
            continue;
        }
        if (variable->small)
            *first = i;
        variable->cell = (uint32_t)count;
        count += variable->small ? 2 : variable->pages;
    }
    return count;
}

static bool prepare_cells(spw_pieces *self, spw_script *script) {
    uint64_t count = number_cells(self, script);
    if (count >= SPW_NONE / 2)
        return false;
    if (count > self->cell_room || self->stamp > SPW_NONE / 2) {
        free(self->cells);
        self->cells = calloc(count + count / 2 + 1, sizeof *self->cells);
        self->cell_room = self->cells ? (uint32_t)(count + count / 2) : 0;
        self->stamp = 0;
    }
    /* Above any entry of the last script, and any count of tenants. */
    self->stamp += script->variable_count + 1;
    for (int pass = 0; self->cells && pass < 2; pass++) {
        for (uint32_t i = 0; i < script->variable_count; i++) {
            const spw_variable *variable = &script->variables[i];
            if (variable->small && variable->last != SPW_NONE)
                *tenants(self, variable) = pass ? *tenants(self, variable) + !!variable->block : 0;
        }
    }
    return self->cells;
}

static bool add_piece(cutter *self, spw_piece piece) {
    spw_pieces *pieces = self->pieces;
    if (!SPW_RESERVE(pieces->items, pieces->room, pieces->count + 1))
        return false;
    piece.end = self->script->entries[piece.to].op;
    piece.next = SPW_NONE;
    if (piece.from != SPW_NONE) {
        spw_entry *from = &self->script->entries[piece.from];
        piece.start = from->op + 1;
        from->idle_ops = spw_most(from->idle_ops, piece.end - from->op);
        piece.next = from->first_piece;
        from->first_piece = pieces->count;
    }
    pieces->items[pieces->count++] = piece;
    return true;
}

/* Pieces for pages that exist now, and that entry `to` is the first to use. */
static bool add_idle(cutter *self, uint32_t to, uint32_t page, uint32_t end) {
    while (page < end) {
        spw_piece piece = {
            .from = SPW_NONE, .to = to, .offset = page, .gone = self->gone(self->context, page)};
        while (++page < end && self->gone(self->context, page) == piece.gone)
            continue;
        piece.pages = page - piece.offset;
        if (!add_piece(self, piece))
            return false;
    }
    return true;
}

static bool cut_entry(cutter *self, uint32_t index) {
    spw_entry *entries = self->script->entries, *entry = &entries[index];
    const spw_variable *variable = &self->script->variables[entry->variable];
    spw_cell *cells = self->pieces->cells + variable->cell;
    uint32_t stamp = self->pieces->stamp;
    bool exists = variable->small ? *tenants(self->pieces, variable) : variable->block != 0;
    entry->own_pages = entry->mode ? entry->pages : 0;
    for (uint32_t at = entry->offset, end = at + entry->pages; at < end;) {
        uint32_t first = at, mark = cells[at].entry;
        if (mark >= stamp)
            for (; at < end && cells[at].entry == mark; at++)
                cells[at].entry = stamp + index;
        else
            for (; at < end && cells[at].entry < stamp; at++)
                cells[at].entry = stamp + index;
        if (mark < stamp) {
            uint32_t page = variable->first_page;
            if (exists && !add_idle(self, index, page + first, page + at))
                return false;
            continue;
        }
        const spw_entry *from = &entries[mark - stamp];
        if (from->op == entry->op && entry->mode)
            entry->own_pages -= at - first;
        spw_piece piece = {
            .from = mark - stamp, .to = index, .offset = first - from->offset, .pages = at - first};
        if ((exists || !variable->small) && !add_piece(self, piece))
            return false;
    }
    return true;
}

/* A shared page lives while it has tenants. A free that leaves some is no use of it. */
static bool cut_shared(cutter *self, uint32_t index) {
    const spw_entry *entry = &self->script->entries[index];
    const spw_variable *variable = &self->script->variables[entry->variable];
    uint32_t *count = tenants(self->pieces, variable);
    bool born = entry->previous == SPW_NONE && !variable->block;
    bool done = entry->mode || (*count == 1 && !born) ? cut_entry(self, index) : true;
    *count += born;
    *count -= !entry->mode && *count;
    return done;
}

bool spw_pieces_cut(spw_pieces *self, spw_script *script, uint32_t page_limit, spw_gone_fn gone,
                    const void *context) {
    if (!self->shared)
        self->shared = calloc(page_limit, sizeof *self->shared);
    if (!self->shared || !prepare_cells(self, script))
        return false;
    cutter cut = {self, script, gone, context};
    bool done = true;
    self->count = 0;
    for (uint32_t i = 0; done && i < script->entry_count; i++) {
        script->entries[i].first_piece = SPW_NONE;
        script->entries[i].own_pages = 0;
        bool small = script->variables[script->entries[i].variable].small;
        done = small ? cut_shared(&cut, i) : cut_entry(&cut, i);
    }
    self->stamp += script->entry_count;
    return done;
}
