/* The next use of a page that small blocks share: the earliest among its tenants, those that are
 * expected to be allocated there included. Each page has a skew heap of script entries. */
#ifndef SPW_LEARNED_TENANTS_H
#define SPW_LEARNED_TENANTS_H

#include "policy/learned/script.h"

typedef struct spw_tenants {
    uint64_t *roots; /* by page: an entry plus `origin`, so that a new script voids it */
    uint64_t origin;
    uint32_t entry_count;
} spw_tenants;

/* False if out of memory. */
bool spw_tenants_init(spw_tenants *self, uint32_t page_limit);
void spw_tenants_free(spw_tenants *self);

/* Starts again from a new script, with the first entry of each small variable. */
void spw_tenants_turn(spw_tenants *self, spw_script *script);

/* Does nothing for SPW_NONE, a free, or an entry that is expected already. */
void spw_tenants_expect(spw_tenants *self, spw_script *script, uint32_t page, uint32_t entry);

/* The first op from `oldest` on that is still to use `page`, or SPW_NONE. */
uint32_t spw_tenants_next(spw_tenants *self, spw_script *script, uint32_t page, uint32_t oldest);

#endif
