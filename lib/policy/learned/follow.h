/* Follows a program through its script. An op is matched by its operands, not by its position, so
 * ops may come early, late or not at all. */
#ifndef SPW_LEARNED_FOLLOW_H
#define SPW_LEARNED_FOLLOW_H

#include "policy/learned/ledger.h"

typedef struct spw_follower {
    uint32_t cursor;          /* the op expected next */
    uint32_t horizon;         /* no op from here on is done */
    uint32_t reach;           /* ops further than this from the cursor are out of place */
    uint32_t matches, streak; /* under this script; in a row at the cursor */
    uint32_t stuck, leap;     /* matches in a row beyond the cursor, and the first of them */
    uint32_t trouble;         /* rises with each surprise, and falls with each op that is none */
    uint32_t trust; /* the ops since the period was adopted that were none, up to a limit */
    uint32_t
        orphans;   /* the same for blocks that turn up in the middle of a part not thought theirs */
    uint32_t lock; /* counts the periods adopted */
} spw_follower;

/* Goes to the start of a new script. */
void spw_follow_turn(spw_follower *self, const spw_script *script);

/* Matches the latest op of the history: marks its op of the script done, binds the variables and
 * notes the twins. Returns that op, or SPW_NONE. */
uint32_t spw_follow(spw_follower *self, spw_script *script, spw_history *history,
                    const spw_ledger *ledger);

/* Ops before this one have been given up. */
static inline uint32_t spw_follow_oldest(const spw_follower *self) {
    return self->cursor > self->reach ? self->cursor - self->reach : 0;
}

/* The first entry of `variable` that is still to come, or SPW_NONE. */
uint32_t spw_follow_expected(const spw_follower *self, spw_script *script, uint32_t variable);

#endif
