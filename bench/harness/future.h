/* When each page of each allocation in a script is next used. A unit is one such page; a block
 * smaller than a page is one unit, and several of those share a page of the pool. */
#ifndef SPW_BENCH_FUTURE_H
#define SPW_BENCH_FUTURE_H

#include "script.h"

typedef struct future {
    const script *script;
    uint64_t page_bytes;
    ARRAY(uint32_t) first_unit; /* by allocation, in order, with one past the last */
    ARRAY(uint32_t) touched;    /* the units that the script uses, in order */
    uint32_t *then;             /* beside `touched`: the position of that unit's next use */
    uint32_t *first_touch;      /* by position, with one past the last */
    uint32_t *first_use;        /* by unit: a position, or NONE */
    uint32_t units;
} future;

/* False if the script touches too many pages to be foreseen. Destroy it either way. */
bool future_make(future *f, const script *s, uint64_t page_bytes);
void future_destroy(future *f);

#endif
