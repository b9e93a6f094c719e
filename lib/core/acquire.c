/* The public calls that open a lease or add ranges to one. */
#include "core/lease.h"
#include "core/stream.h"
#include <inttypes.h>

/* Checks the ranges and writes those that are not empty behind the lease's last extent. */
static spw_status resolve(spw_pool *pool, spw_lease_record *lease, const spw_range *ranges,
                          size_t count, uint32_t *resolved) {
    if (count && !ranges)
        return spw_fail(SPW_ERR_INVALID, "ranges is NULL, but count is %zu", count);
    spw_status status = spw_lease_reserve(lease, count);
    for (size_t i = 0; status == SPW_OK && i < count; i++) {
        uint64_t access = ranges[i].mode & ~(uint64_t)SPW_IN_PLACE;
        if (!access || access > (SPW_READ | SPW_WRITE | SPW_OVERWRITE))
            return spw_fail(SPW_ERR_INVALID,
                            "range %zu has mode %#" PRIx64 "; use SPW_READ, SPW_WRITE or "
                            "SPW_OVERWRITE, and with it SPW_IN_PLACE if you like",
                            i, ranges[i].mode);
        if (!ranges[i].bytes || (!ranges[i].start && ranges[i].bytes == SPW_TO_END))
            continue;
        spw_extent *extent = &lease->extents[lease->count + (*resolved)++];
        status = spw_block_resolve(pool, ranges[i].start, ranges[i].bytes, extent);
        if (status != SPW_OK)
            return spw_fail(status, "range %zu: %s", i, spw_last_error());
        /* Any mixture writes and needs the old contents. */
        extent->mode =
            (uint32_t)(ranges[i].mode & SPW_IN_PLACE) |
            (access == SPW_READ || access == SPW_OVERWRITE ? (uint32_t)access : SPW_WRITE);
    }
    return status;
}

static spw_status add(spw_pool *pool, spw_lease_record *lease, spw_range *ranges, size_t count) {
    uint32_t first = lease->count, resolved = 0;
    spw_status status = resolve(pool, lease, ranges, count, &resolved);
    if (status != SPW_OK)
        return status;
    if (!lease->serial)
        lease->serial = ++pool->stats.acquires;
    status = spw_lease_grant(pool, lease, resolved);
    for (size_t i = 0; status == SPW_OK && i < count; i++) {
        ranges[i].data = NULL;
        if (ranges[i].bytes && ranges[i].start) {
            const spw_extent *extent = &lease->extents[first++];
            ranges[i].data = spw_block_address(extent->block) + extent->offset;
        }
    }
    return status;
}

SPW_WARM_PATH spw_status spw_acquire(spw_pool *pool, spw_range *ranges, size_t count,
                                     spw_stream stream, spw_lease *id) {
    if (!id)
        return spw_fail(SPW_ERR_INVALID, "spw_acquire needs somewhere to put the lease");
    *id = 0;
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_queue *queue;
    spw_lease_record *lease = NULL;
    status = spw_queue_get(pool, stream, &queue);
    if (status == SPW_OK)
        status = spw_lease_open(pool, queue, stream, &lease);
    if (status != SPW_OK)
        return spw_leave(pool, status);
    /* One range is the usual case, and gets a copy without the loops. */
    status = count == 1 ? add(pool, lease, ranges, 1) : add(pool, lease, ranges, count);
    if (status == SPW_OK)
        *id = lease->id;
    else
        spw_lease_close(pool, lease, false);
    return spw_leave(pool, status);
}

spw_status spw_lease_add(spw_pool *pool, spw_lease id, spw_range *ranges, size_t count) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_lease_record *lease;
    status = spw_lease_find(pool, id, &lease);
    if (status == SPW_OK)
        status = add(pool, lease, ranges, count);
    return spw_leave(pool, status);
}
