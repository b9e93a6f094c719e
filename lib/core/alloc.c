/* The public calls on blocks: allocate, free, pin, unpin and discard.
 *
 * A pin is a lease of the pool's own on a whole block. Unpinning releases it on the caller's
 * stream, which is also how a plain block's free takes its place in stream order. */
#include "core/lease.h"
#include "core/stream.h"
#include "core/transfer.h"
#include "core/upkeep.h"

static void tell(spw_pool *pool, spw_event_kind kind, spw_block *block, uint64_t lease) {
    spw_extent all = spw_block_extent(pool, block, 0, block->bytes, block->flags);
    spw_extent_tell(pool, kind, &all, lease);
}

static spw_queue *share(spw_queue *queue) {
    if (queue)
        queue->users++;
    return queue;
}

/* Opens a lease of the pool's own, with the whole block written as its next extent. */
static spw_status open_own_lease(spw_pool *pool, spw_block *block, spw_queue *queue, uint32_t mode,
                                 spw_lease_record **lease) {
    spw_status status = spw_lease_open(pool, share(queue), NULL, lease);
    if (status != SPW_OK)
        return status;
    status = spw_lease_reserve(*lease, 1);
    if (status == SPW_OK)
        (*lease)->extents[0] = spw_block_extent(pool, block, 0, block->bytes, mode);
    else
        spw_lease_close(pool, *lease, false);
    return status;
}

/* May unlock. On failure the block may be gone, if another thread freed it meanwhile. */
static spw_status pin(spw_pool *pool, spw_block *block, spw_queue *queue, uint32_t mode) {
    spw_lease_record *lease;
    spw_status status = open_own_lease(pool, block, queue, mode, &lease);
    if (status != SPW_OK)
        return status;
    lease->is_pin = true;
    status = spw_lease_grant(pool, lease, 1);
    if (status != SPW_OK || block->pinned || block->freed) {
        if (status == SPW_OK && block->freed)
            status = spw_fail(SPW_ERR_POINTER, "the block was freed while it was being pinned");
        spw_lease_close(pool, lease, false);
        return status;
    }
    if (block->pin && block->pin->state == SPW_LEASE_UNFENCED && block->pin->queue == queue)
        spw_queue_supersede(pool, block->pin);
    block->pin = lease;
    block->pinned = true;
    pool->pinned_bytes += block->bytes;
    return SPW_OK;
}

/* Where a stream had got to when a block was let go on it. */
typedef struct mark {
    spw_queue *queue;
    spw_fence fence;
    bool has_fence;
} mark;

/* May unlock, so the caller looks its block up again. */
static spw_status take_mark(spw_pool *pool, spw_stream stream, mark *taken) {
    *taken = (mark){0};
    if (pool->latched != SPW_OK)
        return SPW_OK;
    spw_status status = spw_queue_get(pool, stream, &taken->queue);
    if (!taken->queue || taken->queue->lasting)
        return status;
    status = pool->ops->fence_record(pool->backend, stream, &taken->fence);
    taken->has_fence = status == SPW_OK;
    return status;
}

static void drop_mark(spw_pool *pool, const mark *taken) {
    if (taken->has_fence)
        pool->ops->fence_recycle(pool->backend, taken->fence);
    spw_queue_put(taken->queue);
}

/* Releases a lease of the pool's own at a mark, and hands it the mark's fence. */
static void close_at(spw_pool *pool, spw_lease_record *lease, mark *at) {
    spw_block *block = lease->extents[0].block;
    if (lease->queue != at->queue) {
        block->queue = block->leases == 1 ? at->queue : NULL;
        spw_queue_put(lease->queue);
        lease->queue = share(at->queue);
    }
    lease->fence = at->fence;
    lease->has_fence = at->has_fence;
    at->has_fence = false;
    spw_lease_close(pool, lease, at->queue != NULL);
}

static void unpin(spw_pool *pool, spw_block *block, mark *at) {
    block->pinned = false;
    pool->pinned_bytes -= block->bytes;
    close_at(pool, block->pin, at);
}

/* ---- Allocating ---- */

static spw_status kind_of(const spw_pool *pool, uint32_t flags, spw_kind *kind) {
    if (flags == SPW_ALLOC_DEVICE)
        *kind = pool->ops->place ? SPW_KIND_DEVICE : SPW_KIND_PLAIN;
    else if (flags > (SPW_ALLOC_PAGED | SPW_ALLOC_MOVABLE))
        return spw_fail(SPW_ERR_INVALID,
                        "allocation flags %#x: use 0, SPW_ALLOC_PAGED, SPW_ALLOC_MOVABLE or "
                        "SPW_ALLOC_DEVICE",
                        flags);
    else if (flags & SPW_ALLOC_MOVABLE)
        *kind = SPW_KIND_MOVABLE;
    else
        *kind = flags ? SPW_KIND_PAGED : SPW_KIND_PLAIN;
    return SPW_OK;
}

/* Blocks that are dying, and cached spans, hold homes and addresses that can be waited for. */
static spw_status create(spw_pool *pool, uint64_t bytes, spw_kind kind, const spw_queue *reuse,
                         spw_block **block) {
    spw_status status = spw_block_create(pool, bytes, kind, reuse, block);
    uint64_t most = pool->budget_bytes[0] + pool->budget_bytes[1] + pool->budget_bytes[2];
    if (status != SPW_ERR_NO_MEMORY || bytes > most)
        return status;
    for (uint64_t deadline_ns = spw_deadline(pool), dying = pool->dying_blocks;
         status == SPW_ERR_NO_MEMORY && pool->dying_blocks && pool->latched == SPW_OK;) {
        if (spw_now(pool) >= deadline_ns && (!reuse || TAILQ_EMPTY(&reuse->released)))
            break;
        spw_wait(pool, spw_max(deadline_ns, spw_now(pool) + SPW_MS));
        if (pool->dying_blocks != dying)
            status = spw_block_create(pool, bytes, kind, reuse, block);
        dying = pool->dying_blocks;
    }
    if (status != SPW_ERR_NO_MEMORY)
        return status;
    if (pool->ops->place)
        spw_upkeep_reclaim(pool, false);
    return spw_block_create(pool, bytes, kind, reuse, block);
}

/* Gives a block that is not paged its memory. */
static spw_status hold(spw_pool *pool, spw_block *block, spw_queue *queue) {
    spw_status status = pin(pool, block, queue, SPW_OVERWRITE);
    if (status != SPW_OK)
        return status;
    spw_span *span = block->span;
    if (span->kind == SPW_KIND_DEVICE && !span->address)
        status = spw_span_place(pool, span);
    /* Managed memory is safe to touch anywhere, so it has only been given a good start. */
    if (status != SPW_OK || (span->placed && span->kind == SPW_KIND_PLAIN)) {
        block->pinned = false;
        pool->pinned_bytes -= block->bytes;
        spw_lease_close(pool, block->pin, false);
        tell(pool, SPW_EVENT_UNPIN, block, 0);
    }
    return status;
}

static void free_at(spw_pool *pool, spw_block *block, mark *at) {
    tell(pool, SPW_EVENT_FREE, block, 0);
    spw_pages_defer(pool, block->span);
    if (block->pinned)
        unpin(pool, block, at);
    spw_block_free(pool, block);
    spw_pages_catch_up(pool);
}

/* With `any_stream`, no work is pending on the memory, as after cudaMalloc. */
static spw_status allocate(spw_pool *pool, uint64_t bytes, uint32_t flags, spw_queue *queue,
                           bool any_stream, uint64_t lease, spw_block **allocated) {
    spw_kind kind = SPW_KIND_PLAIN;
    spw_block *block = NULL;
    spw_status status = kind_of(pool, flags, &kind);
    if (status != SPW_OK || !bytes)
        return status;
    if (any_stream) {
        spw_streams_fence(pool);
        spw_streams_poll(pool);
    }
    uint64_t cold_spans = pool->cold_spans;
    status = create(pool, bytes, kind, any_stream ? NULL : queue, &block);
    if (status != SPW_OK)
        return status;
    block->flags = (uint8_t)flags;
    tell(pool, SPW_EVENT_ALLOC, block, lease);
    if (kind == SPW_KIND_PLAIN || kind == SPW_KIND_DEVICE)
        status = hold(pool, block, queue);
    spw_pages_catch_up(pool);
    if (status != SPW_OK) {
        free_at(pool, block, &(mark){0});
        return status;
    }
    /* The pool is growing, so it is time to find out which freed blocks are done with. */
    if (pool->unfenced && pool->cold_spans != cold_spans) {
        spw_streams_fence(pool);
        spw_streams_poll(pool);
    }
    spw_stats *stats = &pool->stats;
    stats->peak_allocated_bytes = spw_max(stats->peak_allocated_bytes, stats->allocated_bytes);
    *allocated = block;
    return SPW_OK;
}

static spw_status allocate_on(spw_pool *pool, uint64_t bytes, uint32_t flags, spw_stream stream,
                              bool any_stream, void **name) {
    if (!name)
        return spw_fail(SPW_ERR_INVALID, "an allocation needs somewhere to put the block");
    *name = NULL;
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_queue *queue;
    spw_block *block = NULL;
    status = spw_queue_get(pool, stream, &queue);
    if (status == SPW_OK)
        status = allocate(pool, bytes, flags, queue, any_stream, 0, &block);
    spw_queue_put(queue);
    if (block)
        *name = spw_block_name(pool, block);
    return spw_leave(pool, status);
}

spw_status spw_alloc(spw_pool *pool, uint64_t bytes, uint32_t flags, spw_stream stream,
                     void **block) {
    return allocate_on(pool, bytes, flags, stream, false, block);
}

spw_status spw_malloc(void **block, size_t bytes) {
    return allocate_on(NULL, bytes, 0, NULL, true, block);
}

static spw_status allocate_into(spw_pool *pool, spw_lease_record *lease, uint64_t bytes,
                                uint32_t flags, spw_block **block) {
    spw_status status = spw_lease_reserve(lease, 1);
    lease->state = SPW_LEASE_IN_CALL;
    if (status == SPW_OK)
        status = allocate(pool, bytes, flags, lease->queue, false, lease->serial, block);
    lease->state = SPW_LEASE_OPEN;
    if (!*block)
        return status;
    lease->extents[lease->count] = spw_block_extent(pool, *block, 0, bytes, SPW_OVERWRITE);
    status = spw_lease_grant(pool, lease, 1);
    if (status != SPW_OK) {
        free_at(pool, *block, &(mark){0});
        *block = NULL;
    }
    return status;
}

spw_status spw_lease_alloc(spw_pool *pool, spw_lease id, uint64_t bytes, uint32_t flags,
                           void **name, void **data) {
    if (!name)
        return spw_fail(SPW_ERR_INVALID, "an allocation needs somewhere to put the block");
    *name = NULL;
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_lease_record *lease;
    spw_block *block = NULL;
    status = spw_lease_find(pool, id, &lease);
    if (status == SPW_OK)
        status = allocate_into(pool, lease, bytes, flags, &block);
    if (block)
        *name = spw_block_name(pool, block);
    if (data)
        *data = block ? spw_block_address(block) : NULL;
    return spw_leave(pool, status);
}

/* ---- Freeing and unpinning ---- */

/* Whether work may be touching the block that no lease of the program's has announced. */
static bool used_unleased(const spw_block *block) {
    return block->pinned || (block->span->placed && block->span->kind != SPW_KIND_MOVABLE);
}

/* Keeps fixed managed memory, wherever it lies, until the stream has reached the mark. */
static spw_status keep_until(spw_pool *pool, spw_block *block, mark *at) {
    spw_lease_record *lease;
    spw_status status = open_own_lease(pool, block, at->queue, SPW_WRITE, &lease);
    if (status != SPW_OK)
        return status;
    lease->count = 1;
    spw_block_lease(block, at->queue);
    for (uint32_t i = 0; i < lease->extents[0].count; i++)
        pool->pages[lease->extents[0].first + i].open++;
    if (block->pin && block->pin->state == SPW_LEASE_UNFENCED && block->pin->queue == at->queue)
        spw_queue_supersede(pool, block->pin);
    block->pin = lease;
    close_at(pool, lease, at);
    return SPW_OK;
}

/* Finds a block, and marks the stream if the block is used without leases. */
static spw_status find_and_mark(spw_pool *pool, const void *name, spw_stream stream,
                                spw_block **block, mark *at) {
    *at = (mark){0};
    spw_status status = spw_block_at(pool, name, block);
    if (status != SPW_OK || !pool->ops->stream_id || !used_unleased(*block))
        return status;
    status = take_mark(pool, stream, at);
    return status == SPW_OK && at->has_fence ? spw_block_at(pool, name, block) : status;
}

spw_status spw_free(spw_pool *pool, void *name, spw_stream stream) {
    if (!name)
        return SPW_OK;
    spw_status status = spw_enter(&pool, true);
    if (status != SPW_OK)
        return status == SPW_ERR_FORKED ? SPW_OK : status;
    spw_block *block;
    mark at;
    status = find_and_mark(pool, name, stream, &block, &at);
    if (status == SPW_OK && at.queue && !block->pinned)
        status = keep_until(pool, block, &at);
    if (status == SPW_OK)
        free_at(pool, block, &at);
    drop_mark(pool, &at);
    return spw_leave(pool, status);
}

spw_status spw_unpin(spw_pool *pool, void *name, spw_stream stream) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_block *block;
    mark at;
    status = find_and_mark(pool, name, stream, &block, &at);
    if (status == SPW_OK && block->flags & SPW_ALLOC_DEVICE)
        status = spw_fail(SPW_ERR_INVALID,
                          "%p was allocated with SPW_ALLOC_DEVICE, and never moves", name);
    if (status == SPW_OK && block->pinned) {
        tell(pool, SPW_EVENT_UNPIN, block, 0);
        unpin(pool, block, &at);
    }
    drop_mark(pool, &at);
    return spw_leave(pool, status);
}

spw_status spw_pin(spw_pool *pool, void *name, spw_stream stream, void **data) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_block *block = NULL;
    spw_queue *queue = NULL;
    status = spw_block_at(pool, name, &block);
    if (status == SPW_OK && !block->pinned) {
        status = spw_queue_get(pool, stream, &queue);
        if (status == SPW_OK)
            status = pin(pool, block, queue, SPW_WRITE);
        if (status == SPW_OK)
            tell(pool, SPW_EVENT_PIN, block, 0);
        spw_queue_put(queue);
    }
    if (data)
        *data = status == SPW_OK ? spw_block_address(block) : NULL;
    return spw_leave(pool, status);
}

spw_status spw_discard(spw_pool *pool, void *start, uint64_t bytes) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    spw_extent extent = {0};
    if (bytes)
        status = spw_block_resolve(pool, start, bytes, &extent);
    for (uint32_t i = 0; i < extent.count; i++) {
        spw_page *page = &pool->pages[extent.first + i];
        /* An open lease may yet write the page, and has already been counted as doing so. */
        if (spw_page_leased(page) || !spw_extent_covers(pool, &extent, i))
            continue;
        page->valid = 0;
        spw_page_refile(pool, page);
    }
    if (extent.count)
        spw_extent_tell(pool, SPW_EVENT_DISCARD, &extent, 0);
    return spw_leave(pool, status);
}
