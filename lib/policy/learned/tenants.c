#include "policy/learned/tenants.h"

bool spw_tenants_init(spw_tenants *self, uint32_t page_limit) {
    *self = (spw_tenants){.roots = calloc(page_limit, sizeof *self->roots), .origin = 1};
    return self->roots;
}

void spw_tenants_free(spw_tenants *self) {
    free(self->roots);
}

static uint32_t get_root(const spw_tenants *self, uint32_t page) {
    uint64_t root = self->roots[page];
    return root >= self->origin ? (uint32_t)(root - self->origin) : SPW_NONE;
}

static void set_root(spw_tenants *self, uint32_t page, uint32_t entry) {
    self->roots[page] = entry == SPW_NONE ? 0 : self->origin + entry;
}

/* Entries are numbered in the order of their ops, and SPW_NONE is after all of them. */
static uint32_t merge(spw_entry *entries, uint32_t a, uint32_t b) {
    uint32_t root, *slot = &root;
    while (a != SPW_NONE && b != SPW_NONE) {
        spw_entry *top = &entries[ *slot = spw_least(a, b)];
        b = spw_most(a, b);
        a = top->right;
        top->right = top->left;
        slot = &top->left;
    }
    *slot = spw_least(a, b);
    return root;
}

void spw_tenants_expect(spw_tenants *self, spw_script *script, uint32_t page, uint32_t entry) {
    if (entry == SPW_NONE)
        return;
    spw_entry *use = &script->entries[entry];
    if (!use->mode || use->heap_page != SPW_NO_PAGE)
        return;
    use->heap_page = page;
    use->left = use->right = SPW_NONE;
    set_root(self, page, merge(script->entries, get_root(self, page), entry));
}

void spw_tenants_turn(spw_tenants *self, spw_script *script) {
    self->origin += self->entry_count;
    self->entry_count = script->entry_count;
    /* Latest first, so that each becomes the root at once. */
    for (uint32_t i = script->entry_count; i--;) {
        const spw_variable *variable = &script->variables[script->entries[i].variable];
        if (variable->small && variable->expected == i)
            spw_tenants_expect(self, script, variable->first_page, i);
    }
}

uint32_t spw_tenants_next(spw_tenants *self, spw_script *script, uint32_t page, uint32_t oldest) {
    spw_entry *entries = script->entries;
    uint32_t root = get_root(self, page);
    while (root != SPW_NONE && (entries[root].op < oldest || spw_entry_done(script, root)))
        root = merge(entries, entries[root].left, entries[root].right);
    set_root(self, page, root);
    return root == SPW_NONE ? SPW_NONE : entries[root].op;
}
