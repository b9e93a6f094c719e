/* The predicted future: the latest period of the history, played twice more.
 *
 * A script speaks of variables, not blocks. A block that lasts is one variable in both laps. A
 * block that is allocated anew in each period gets a variable for each lap, which is bound to a
 * real block when the op that makes it has been matched. */
#ifndef SPW_LEARNED_SCRIPT_H
#define SPW_LEARNED_SCRIPT_H

#include "policy/learned/history.h"

typedef struct spw_variable {
    uint64_t block; /* 0 while it is unbound */
    uint64_t twin;
    uint32_t first_page, pages; /* while it is unbound, those of its forerunner */
    uint32_t successor;         /* what plays its part in the next lap */
    uint32_t expected, last;    /* entries: the first that may be still to come, and the last */
    uint32_t cell;              /* the plan's */
    bool small, freed, renewed;
} spw_variable;

/* A predicted use or free. */
typedef struct spw_entry {
    uint32_t variable, op;
    uint32_t offset, pages, size;
    uint32_t previous, next; /* entries of the same variable */
    uint8_t mode, flags;     /* as in spw_use */
    /* The plan's: its pieces, and the pages that no earlier entry of the op has. */
    uint32_t first_piece, own_pages;
    uint32_t idle_ops; /* in its longest piece */
    bool ends_long;
    /* The tenants': where it waits, in the heap of a shared page. */
    uint32_t heap_page, left, right;
} spw_entry;

typedef struct spw_script_op {
    uint64_t origin; /* the op of the history that it repeats */
    uint32_t first_entry, operands;

    uint32_t barrier[2]; /* the plan's */
    bool done;
} spw_script_op;

typedef struct spw_script {
    spw_script_op *ops; /* and one more, which ends the entries of the last */
    spw_entry *entries;
    spw_variable *variables;
    uint32_t lap, op_count, entry_count, variable_count;
    uint64_t end; /* the length of the history when it was written */
    struct spw_binding *bindings;
    uint32_t binding_mask;
    uint32_t op_room, entry_room, variable_room, binding_room;
} spw_script;

/* Writes the script from the ops of the history from `first` on, but for those already repeated
 * under `lock`. False if there are none, or if out of memory; it is then unusable. */
bool spw_script_write(spw_script *self, const spw_history *history, uint64_t first, uint32_t lock);
void spw_script_free(spw_script *self);

/* The variable bound to `block`, or SPW_NONE. */
uint32_t spw_script_find(const spw_script *self, uint64_t block);
/* At most once for each entry. */
void spw_script_bind(spw_script *self, uint32_t variable, uint64_t block);

static inline bool spw_entry_done(const spw_script *self, uint32_t entry) {
    return self->ops[self->entries[entry].op].done;
}

#endif
