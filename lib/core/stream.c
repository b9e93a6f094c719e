/* Follows each stream's progress by its fences.
 *
 * A stream's handle may be destroyed, and even reused, as soon as a call returns. So an ordinary
 * stream is known by its id and marked at once. A lasting one is marked only when the memory freed
 * on it is wanted elsewhere, which keeps the driver out of a warm allocate-and-free loop. */
#include "core/stream.h"

#include "core/lease.h"
#include "core/transfer.h"
#include <stdlib.h>

static void open_queue(spw_pool *pool, spw_queue *queue) {
    TAILQ_INIT(&queue->released);
    TAILQ_INIT(&queue->unfenced);
    LIST_INSERT_HEAD(&pool->queues, queue, in_pool);
}

void spw_streams_init(spw_pool *pool) {
    pool->default_queue = (spw_queue){.lasting = true, .users = 1};
    open_queue(pool, &pool->default_queue);
}

void spw_streams_destroy(spw_pool *pool) {
    for (spw_queue *queue = LIST_FIRST(&pool->queues), *next; queue; queue = next) {
        next = LIST_NEXT(queue, in_pool);
        if (queue != &pool->default_queue)
            free(queue);
    }
}

static spw_queue *find_lasting(spw_pool *pool, spw_stream stream) {
    spw_queue *queue;
    LIST_FOREACH(queue, &pool->queues, in_pool)
        if (queue->lasting && queue->stream == stream)
            break;
    return queue;
}

spw_status spw_queue_get(spw_pool *pool, spw_stream stream, spw_queue **found) {
    *found = NULL;
    if (!pool->ops->stream_id)
        return SPW_OK;
    spw_queue *queue = find_lasting(pool, stream);
    uint64_t id = 0;
    if (!queue) {
        spw_status status = pool->ops->stream_id(pool->backend, stream, &id);
        if (status != SPW_OK)
            return status;
        LIST_FOREACH(queue, &pool->queues, in_pool)
            if (queue != &pool->default_queue && queue->id == id)
                break;
    }
    if (!queue) {
        queue = calloc(1, sizeof *queue);
        if (!queue)
            return spw_fail_records();
        queue->id = id;
        open_queue(pool, queue);
    }
    queue->users++;
    *found = queue;
    return SPW_OK;
}

void spw_queue_put(spw_queue *queue) {
    if (queue && !--queue->users) {
        LIST_REMOVE(queue, in_pool);
        free(queue);
    }
}

void spw_queue_push(spw_pool *pool, spw_lease_record *lease) {
    if (lease->has_fence) {
        lease->state = SPW_LEASE_RELEASED;
        TAILQ_INSERT_TAIL(&lease->queue->released, lease, in_queue);
        pool->released++;
    } else {
        lease->state = SPW_LEASE_UNFENCED;
        TAILQ_INSERT_TAIL(&lease->queue->unfenced, lease, in_queue);
        pool->unfenced++;
    }
}

void spw_queue_supersede(spw_pool *pool, spw_lease_record *lease) {
    TAILQ_REMOVE(&lease->queue->unfenced, lease, in_queue);
    pool->unfenced--;
    spw_lease_complete(pool, lease);
}

/* One fence serves them all: the first lease carries it, and the rest complete behind that one. */
static spw_status fence_queue(spw_pool *pool, spw_queue *queue) {
    if (TAILQ_EMPTY(&queue->unfenced))
        return SPW_OK;
    spw_lease_list batch = TAILQ_HEAD_INITIALIZER(batch);
    TAILQ_CONCAT(&batch, &queue->unfenced, in_queue);
    spw_lease_record *first = TAILQ_FIRST(&batch), *lease;
    TAILQ_FOREACH(lease, &batch, in_queue)
        lease->state = SPW_LEASE_IN_CALL;
    queue->fencing++;
    spw_status status = pool->ops->fence_record(pool->backend, queue->stream, &first->fence);
    queue->fencing--;
    first->has_fence = status == SPW_OK;
    TAILQ_FOREACH(lease, &batch, in_queue) {
        lease->state = status == SPW_OK ? SPW_LEASE_RELEASED : SPW_LEASE_UNFENCED;
        pool->unfenced -= status == SPW_OK;
        pool->released += status == SPW_OK;
    }
    if (status == SPW_OK) {
        TAILQ_CONCAT(&queue->released, &batch, in_queue);
        pool->progress++;
    } else {
        TAILQ_CONCAT(&queue->unfenced, &batch, in_queue);
    }
    return status;
}

/* Steps through the queues while they may come and go, holding on to the current one. */
static spw_queue *next_queue(spw_pool *pool, spw_queue *queue) {
    spw_queue *next = queue ? LIST_NEXT(queue, in_pool) : LIST_FIRST(&pool->queues);
    if (next)
        next->users++;
    spw_queue_put(queue);
    return next;
}

void spw_streams_fence(spw_pool *pool) {
    if (!pool->unfenced)
        return;
    for (spw_queue *queue = NULL; (queue = next_queue(pool, queue));) {
        /* A capture passes, and the stream is tried again. Anything else means that work which
         * may still be running can never be waited for. */
        spw_status status = fence_queue(pool, queue);
        if (status == SPW_ERR_DEVICE)
            spw_core_latch(pool, status);
    }
}

SPW_OUT_OF_LINE void spw_streams_poll(spw_pool *pool) {
    if (!pool->released)
        return;
    for (spw_queue *queue = NULL; (queue = next_queue(pool, queue));) {
        for (spw_lease_record *lease; (lease = TAILQ_FIRST(&queue->released));) {
            if (lease->has_fence) {
                if (!pool->ops->fence_passed(pool->backend, lease->fence))
                    break;
                pool->ops->fence_recycle(pool->backend, lease->fence);
            }
            TAILQ_REMOVE(&queue->released, lease, in_queue);
            pool->released--;
            spw_lease_complete(pool, lease);
        }
    }
}

void spw_streams_give_up(spw_pool *pool, const spw_queue *own) {
    spw_queue *queue;
    spw_lease_record *lease;
    LIST_FOREACH(queue, &pool->queues, in_pool) {
        TAILQ_FOREACH(lease, &queue->unfenced, in_queue) /* a capture keeps these from a fence */
            spw_lease_give_up(pool, lease);
        if (queue != own)
            TAILQ_FOREACH(lease, &queue->released, in_queue)
                spw_lease_give_up(pool, lease);
    }
}

spw_status spw_stream_attach(spw_pool *pool, spw_stream stream) {
    spw_status status = spw_enter(&pool, false);
    if (status != SPW_OK)
        return status;
    /* CUDA's value for cudaStreamPerThread, which names another stream on each thread. */
    if (pool->ops->stream_id && (uintptr_t)stream == 2)
        return spw_leave(pool,
                         spw_fail(SPW_ERR_INVALID, "the per-thread stream cannot be attached"));
    spw_queue *queue;
    status = spw_queue_get(pool, stream, &queue);
    if (queue && !queue->lasting) {
        queue->lasting = true;
        queue->stream = stream;
    } else {
        spw_queue_put(queue);
    }
    return spw_leave(pool, status);
}

spw_status spw_stream_detach(spw_pool *pool, spw_stream stream) {
    spw_status status = spw_enter(&pool, true);
    if (status != SPW_OK)
        return status;
    spw_queue *queue = stream ? find_lasting(pool, stream) : NULL;
    if (!queue)
        return spw_leave(pool, SPW_OK);
    queue->lasting = false;
    /* Another thread may be marking the stream, which must still exist until it has. */
    while (queue->fencing)
        pool->ops->wait(pool->backend, spw_now(pool) + SPW_MS, true);
    status = fence_queue(pool, queue);
    if (status == SPW_OK)
        spw_queue_put(queue);
    else
        queue->lasting = true;
    return spw_leave(pool, status);
}
