/* Decides which pages of a script to spill, as Belady's rule would.
 *
 * A piece is a run of pages that lies idle from one use to the next. Taken in the order of their
 * ends, each piece keeps as many pages as still fit throughout it, which gives the fewest fetches.
 * The answer is then known when a page goes idle, long before its room is wanted.
 *
 * Level 0 is the fast tier. Behind a GPU with a disk, level 1 is VRAM and RAM together. */
#ifndef SPW_LEARNED_PLAN_H
#define SPW_LEARNED_PLAN_H

#include "policy/learned/load.h"
#include "policy/learned/script.h"

enum {
    SPW_LEVELS = 2
};

typedef struct spw_piece {
    uint32_t from, to;   /* entries; `from` is SPW_NONE if it is idle already */
    uint32_t start, end; /* the ops that it lies idle through: from `start` up to `end` */
    uint32_t offset;     /* pages into `from`; if there is none, the first page */
    uint32_t pages;
    uint32_t next;              /* the next piece of `from` */
    uint32_t spill[SPW_LEVELS]; /* how many of its last pages leave each level */
    bool combed[SPW_LEVELS];    /* not the last ones, but those of the comb */
    uint32_t gone;              /* the levels that it has left, or is leaving, already */
} spw_piece;

/* The number of levels that a page has left, or is leaving. */
typedef uint32_t (*spw_gone_fn)(const void *context, uint32_t page);

typedef struct spw_pieces {
    spw_piece *items; /* in the order of their ends */
    uint32_t count, room;
    struct spw_cell *cells;
    uint32_t cell_room;
    uint32_t *shared; /* by page: the first variable to be given it as a shared page */
    uint32_t stamp;
} spw_pieces;

/* False if out of memory. */
bool spw_pieces_cut(spw_pieces *self, spw_script *script, uint32_t page_limit, spw_gone_fn gone,
                    const void *context);
void spw_pieces_free(spw_pieces *self);

/* The pages that a sweep spills: runs of `width`, spaced evenly by address, that make up `part` in
 * `whole`. The same ones leave each time, so one that has only been read since needs no write. */
typedef struct spw_comb {
    uint32_t part, whole, width;
} spw_comb;

/* How many of them are below `page`. */
static inline uint32_t spw_comb_before(const spw_comb *comb, uint32_t page) {
    uint64_t run = page / comb->width, runs = run * comb->part / comb->whole;
    bool inside = (run + 1) * comb->part / comb->whole > runs;
    return (uint32_t)runs * comb->width + (inside ? page % comb->width : 0);
}

typedef struct spw_plan {
    uint32_t level;
    uint32_t capacity; /* pages */
    uint32_t depth;    /* moves that can be under way; 0 if nothing moves ahead of need */
    bool first;        /* for this loop, so the pages are still where `lru` left them */
    uint32_t waste;    /* percent: the extra fetches that slack may cost */
    /* Results. */
    spw_comb comb;
    uint32_t slack;  /* room left unplanned, so that moves can overlap with work */
    uint64_t spills; /* pages in a lap */

} spw_plan;

/* Sets one level of each piece's `spill` and each op's `barrier`: the earliest fetch of a page that
 * this op or a later one spills. Leaves in `load`, already reset once to the script's length, what
 * the ops bring: the pieces that are idle already are for the caller to add. */
void spw_plan_make(spw_plan *plan, spw_pieces *pieces, spw_script *script, spw_load *load);

/* Adds to `load` (or with a `sign` of -1 takes away) what `op` uses and leaves behind. */
void spw_plan_count_op(const spw_pieces *pieces, const spw_script *script, uint32_t op,
                       uint32_t level, int sign, spw_load *load);

#endif
