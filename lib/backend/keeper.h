/* The threads of a real back end: lanes of movers that carry out moves, and the keeper, which calls
 * spw_core_tick() on time. Movers start with their lane's first move. All block every signal. */
#ifndef SPW_BACKEND_KEEPER_H
#define SPW_BACKEND_KEEPER_H

#include "backend/topology.h"
#include "core/backend.h"

enum {
    SPW_MAX_LANES = 4,
    SPW_MAX_MOVERS = 32
};

typedef struct spw_keeper spw_keeper;

typedef struct spw_keeper_setup {
    spw_pool *pool;
    spw_monitor *monitor;
    const spw_topology *topology; /* threads are bound near the GPU; may be NULL */
    void *context;
    /* Carries out a move, without the monitor. `mover` counts from 0 within the lane. */
    spw_status (*run)(void *context, spw_move *move, unsigned lane, unsigned mover);
    unsigned movers[SPW_MAX_LANES]; /* threads in each lane */
} spw_keeper_setup;

spw_status spw_keeper_start(const spw_keeper_setup *setup, spw_keeper **started);

/* Without the monitor. Lets running moves end, abandons queued ones and joins the threads. */
void spw_keeper_stop(spw_keeper *keeper);

/* With the monitor. A lane runs demand moves first, and otherwise in order. */
void spw_keeper_submit(spw_keeper *keeper, unsigned which, spw_move *move);

/* The bodies of a real back end's `wait` and `now`. */
void spw_keeper_wait(spw_keeper *keeper, uint64_t deadline_ns, bool fences);
uint64_t spw_keeper_now(spw_backend *backend);

/* Without the monitor: tells the core that data may have been lost, and returns `status`. */
spw_status spw_latch_unlocked(spw_pool *pool, spw_monitor *monitor, spw_status status);

/* Starts a thread with every signal blocked. Returns 0 or an errno value. */
int spw_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

#endif
