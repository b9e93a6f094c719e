/* The model machine: a pool with no memory behind it and a virtual clock, for comparing policies.
 * It runs the real core and the real policy, on the calling thread alone, and is deterministic.
 * Its addresses must not be dereferenced. Every figure that it gives is simulated. */
#ifndef SPILLWAY_MODEL_H
#define SPILLWAY_MODEL_H

#include <spillway/spillway.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One copy of a page, reported when it is queued. */
typedef void (*spw_model_copy_fn)(void *context, spw_tier from, spw_tier to, uint64_t start_ns,
                                  uint64_t end_ns);

/* The link and the disk each carry one copy at a time in each direction. A copy between VRAM and
 * disk crosses both. */
typedef struct spw_model_machine {
    uint64_t struct_size;
    uint64_t link_bytes_per_s;
    uint64_t disk_bytes_per_s;
    uint64_t link_latency_ns; /* added to the time of each page's copy */
    uint64_t disk_latency_ns;
    spw_model_copy_fn on_copy; /* optional */
    void *context;
} spw_model_machine;

/* Makes a pool with VRAM as its fast tier. The environment is not read. `vram` is required, in
 * bytes; `ram` defaults to 4 TiB and `disk` to none. */
SPW_API spw_status spw_model_create(const spw_options *options, const spw_model_machine *machine,
                                    spw_pool **pool);

/* Queues a kernel of `duration_ns` on an open lease's stream. The bytes that the lease uses in
 * place are added at the link's speed. `start_ns` and `end_ns` (optional) say when it runs. Like a
 * launch, this does not advance the clock; waiting in spw_acquire does. */
SPW_API spw_status spw_model_launch(spw_pool *pool, spw_lease lease, uint64_t duration_ns,
                                    uint64_t *start_ns, uint64_t *end_ns);

/* Runs the machine until `until_ns`, if that is ahead. `now_ns` (optional) receives the time. */
SPW_API spw_status spw_model_advance(spw_pool *pool, uint64_t until_ns, uint64_t *now_ns);

#ifdef __cplusplus
}
#endif
#endif
