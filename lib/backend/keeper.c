/* Mover threads, their lanes, and the keeper. Queues are guarded by the pool's monitor. */
#include "backend/keeper.h"

#include "core/error.h"
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A caller that waits for a fence polls: a blocking wait could not be bounded or shared. */
#define FENCE_POLL_NS 50000

/* There can be dozens of movers, and their stacks count against `ulimit -v`. */
#define STACK_BYTES (2 << 20)

typedef struct move_queue {
    spw_move *head, *tail;
} move_queue;

typedef struct mover {
    spw_keeper *keeper;
    pthread_t thread;
    unsigned lane, index;
} mover;

typedef struct lane {
    move_queue demand, ahead;
    pthread_cond_t work;
    unsigned queued, started, sleeping;
    mover movers[SPW_MAX_MOVERS];
} lane;

struct spw_keeper {
    spw_keeper_setup setup;
    pthread_t thread;
    lane lanes[SPW_MAX_LANES];
    bool stopping, standing_in;
};

int spw_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument) {
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    int error = pthread_create(thread, &small, body, argument);
    if (error == EINVAL) /* the program's thread-local data does not fit in it */
        error = pthread_create(thread, NULL, body, argument);
    pthread_attr_destroy(&small);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

static void begin_thread(const spw_keeper_setup *setup) {
    spw_topology_bind_thread(setup->topology);
    spw_monitor_lock(setup->monitor);
}

/* Carries out a lane's next move, if it has one. */
static bool serve(spw_keeper *keeper, unsigned which, unsigned index) {
    const spw_keeper_setup *setup = &keeper->setup;
    lane *own = &keeper->lanes[which];
    move_queue *queue = own->demand.head ? &own->demand : &own->ahead;
    spw_move *move = queue->head;
    if (!move)
        return false;
    queue->head = move->next;
    own->queued--;
    spw_monitor_unlock(setup->monitor);
    spw_status status = setup->run(setup->context, move, which, index);
    spw_monitor_lock(setup->monitor);
    spw_core_move_done(setup->pool, move, status);
    return true;
}

static void *move_pages(void *argument) {
    const mover *self = argument;
    spw_keeper *keeper = self->keeper;
    lane *own = &keeper->lanes[self->lane];
    begin_thread(&keeper->setup);
    while (!keeper->stopping) {
        if (serve(keeper, self->lane, self->index))
            continue;
        own->sleeping++;
        spw_monitor_sleep(keeper->setup.monitor, &own->work, SPW_NEVER);
        own->sleeping--;
    }
    spw_monitor_unlock(keeper->setup.monitor);
    return NULL;
}

/* Where no thread could be started for a lane, the keeper stands in as its first mover. */
static bool stand_in(spw_keeper *keeper) {
    for (unsigned which = 0; which < SPW_MAX_LANES; which++) {
        lane *unmanned = &keeper->lanes[which];
        if (unmanned->started || !unmanned->queued)
            continue;
        keeper->standing_in = true;
        serve(keeper, which, 0);
        keeper->standing_in = false;
        return true;
    }
    return false;
}

static void *keep_time(void *argument) {
    spw_keeper *keeper = argument;
    spw_monitor *monitor = keeper->setup.monitor;
    begin_thread(&keeper->setup);
    while (!keeper->stopping) {
        uint64_t next_ns = spw_core_tick(keeper->setup.pool);
        if (!keeper->stopping && !stand_in(keeper))
            spw_monitor_sleep(monitor, &monitor->timer, next_ns);
    }
    spw_monitor_unlock(monitor);
    return NULL;
}

static void free_keeper(spw_keeper *keeper) {
    for (unsigned which = 0; which < SPW_MAX_LANES; which++)
        pthread_cond_destroy(&keeper->lanes[which].work);
    free(keeper);
}

spw_status spw_keeper_start(const spw_keeper_setup *setup, spw_keeper **started) {
    spw_keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper)
        return spw_fail_records();
    keeper->setup = *setup;
    for (unsigned which = 0; which < SPW_MAX_LANES; which++)
        pthread_cond_init(&keeper->lanes[which].work, NULL);
    int error = spw_thread_start(&keeper->thread, "spw-keeper", keep_time, keeper);
    if (error) {
        free_keeper(keeper);
        return spw_fail(SPW_ERR_NO_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    *started = keeper;
    return SPW_OK;
}

void spw_keeper_stop(spw_keeper *keeper) {
    if (!keeper)
        return;
    spw_monitor *monitor = keeper->setup.monitor;
    spw_monitor_lock(monitor);
    keeper->stopping = true;
    pthread_cond_signal(&monitor->timer);
    for (unsigned which = 0; which < SPW_MAX_LANES; which++)
        pthread_cond_broadcast(&keeper->lanes[which].work);
    spw_monitor_unlock(monitor);
    pthread_join(keeper->thread, NULL);
    for (unsigned which = 0; which < SPW_MAX_LANES; which++)
        for (unsigned i = 0; i < keeper->lanes[which].started; i++)
            pthread_join(keeper->lanes[which].movers[i].thread, NULL);
    free_keeper(keeper);
}

void spw_keeper_submit(spw_keeper *keeper, unsigned which, spw_move *move) {
    lane *own = &keeper->lanes[which];
    move_queue *queue = move->demand ? &own->demand : &own->ahead;
    move->next = NULL;
    *(queue->head ? &queue->tail->next : &queue->head) = move;
    queue->tail = move;
    own->queued++;
    if (own->queued > own->sleeping && own->started < keeper->setup.movers[which] &&
        !keeper->stopping && !keeper->standing_in) {
        mover *added = &own->movers[own->started];
        *added = (mover){.keeper = keeper, .lane = which, .index = own->started};
        own->started += spw_thread_start(&added->thread, "spw-mover", move_pages, added) == 0;
    }
    pthread_cond_signal(own->started ? &own->work : &keeper->setup.monitor->timer);
}

void spw_keeper_wait(spw_keeper *keeper, uint64_t deadline_ns, bool fences) {
    spw_monitor *monitor = keeper->setup.monitor;
    uint64_t poll_ns = fences ? spw_monotonic_ns() + FENCE_POLL_NS : SPW_NEVER;
    spw_monitor_sleep(monitor, &monitor->progress, poll_ns < deadline_ns ? poll_ns : deadline_ns);
}

uint64_t spw_keeper_now(spw_backend *backend) {
    (void)backend;
    return spw_monotonic_ns();
}

spw_status spw_latch_unlocked(spw_pool *pool, spw_monitor *monitor, spw_status status) {
    spw_monitor_lock(monitor);
    spw_core_latch(pool, status);
    spw_monitor_unlock(monitor);
    return status;
}
