/* Homes (I5) and slots. File space is set aside only once the pool outgrows its RAM. */
#ifndef SPW_CORE_HOME_H
#define SPW_CORE_HOME_H

#include "core/page.h"

/* Whether the budgets could house `count` more pages of this kind. */
spw_status spw_home_admit(spw_pool *pool, uint64_t count, spw_kind kind, uint64_t bytes);

/* Reserves the slots that a new span, still deferred, makes necessary. */
spw_status spw_home_reserve(spw_pool *pool, const spw_span *span, uint64_t bytes);

/* Sees that a page has a slot that may be written. */
bool spw_home_slot(spw_pool *pool, spw_page *page);

/* Gives slots to pages whose homes are in RAM until only `homes` are left there, as far as it can.
 */
void spw_home_vacate(spw_pool *pool, uint64_t homes);

/* Slots that could be had, counting those of unallocated pages. */
uint64_t spw_home_slots_left(const spw_pool *pool);

bool spw_home_reaches_disk(const spw_pool *pool, unsigned kind);

/* Gives back the slots of unallocated pages, and beyond those what the disk budget asks for. */
void spw_home_shrink(spw_pool *pool);

#endif
