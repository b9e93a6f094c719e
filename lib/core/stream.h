/* Streams, and the released leases that wait in them. Without streams a queue is NULL. */
#ifndef SPW_CORE_STREAM_H
#define SPW_CORE_STREAM_H

#include "core/pool.h"

/* Finds or makes a stream's queue, and counts the caller as a user until spw_queue_put(). Makes no
 * driver call for a lasting stream. */
spw_status spw_queue_get(spw_pool *pool, spw_stream stream, spw_queue **found);
void spw_queue_put(spw_queue *queue);

/* Queues a released lease: behind its own fence, or unfenced if it has none. */
void spw_queue_push(spw_pool *pool, spw_lease_record *lease);

/* Completes an unfenced lease whose work is covered by a later lease on the same stream. */
void spw_queue_supersede(spw_pool *pool, spw_lease_record *lease);

/* May unlock. Marks every stream that has unfenced leases. */
void spw_streams_fence(spw_pool *pool);

/* Completes the leases whose fences have passed. */
void spw_streams_poll(spw_pool *pool);

/* Stops waiting for the work now queued on streams other than `own`. */
void spw_streams_give_up(spw_pool *pool, const spw_queue *own);

void spw_streams_init(spw_pool *pool);
void spw_streams_destroy(spw_pool *pool);

#endif
