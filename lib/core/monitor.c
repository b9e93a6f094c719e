/* The pool's lock and its timed sleeps. */
#include "core/monitor.h"

#include <time.h>

enum {
    FIRST_PAUSE_NS = 1500,
    LAST_PAUSE_NS = 10000,
    BURST_TURNS = 2,
    BURST_NS = 50000,
    BURST_TRIES = 100,
    BURST_GAP_NS = 100
};

void spw_monitor_init(spw_monitor *monitor) {
    pthread_mutex_init(&monitor->mutex, NULL);
    atomic_init(&monitor->turns, 0);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->progress, &monotonic);
    pthread_cond_init(&monitor->timer, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void spw_monitor_destroy(spw_monitor *monitor) {
    pthread_cond_destroy(&monitor->timer);
    pthread_cond_destroy(&monitor->progress);
    pthread_mutex_destroy(&monitor->mutex);
}

static uint32_t turns(const spw_monitor *monitor) {
    return atomic_load_explicit(&monitor->turns, memory_order_relaxed);
}

static void spin(uint64_t ns) {
    for (uint64_t until_ns = spw_monotonic_ns() + ns; spw_monotonic_ns() < until_ns;) {
    }
}

/* Most holders leave within a fraction of a microsecond, far less than a sleep costs. One that is
 * making call after call is left to it for a while, since handing over makes the pool's records
 * cross to another core, which costs as much as several calls. */
static __attribute__((noinline)) void contend(spw_monitor *monitor) {
    uint32_t before = turns(monitor);
    spin(FIRST_PAUSE_NS);
    if (turns(monitor) - before > BURST_TURNS) {
        spin(BURST_NS);
        /* Its gaps are short, and missing them all would cost both threads a system call. */
        for (unsigned i = 0; i < BURST_TRIES; i++, spin(BURST_GAP_NS))
            if (pthread_mutex_trylock(&monitor->mutex) == 0)
                return;
    }
    for (uint64_t pause_ns = FIRST_PAUSE_NS; pause_ns <= LAST_PAUSE_NS; pause_ns += pause_ns / 4) {
        if (pthread_mutex_trylock(&monitor->mutex) == 0)
            return;
        spin(pause_ns);
    }
    pthread_mutex_lock(&monitor->mutex);
}

void spw_monitor_lock(spw_monitor *monitor) {
    if (pthread_mutex_trylock(&monitor->mutex) != 0)
        contend(monitor);
    atomic_store_explicit(&monitor->turns, turns(monitor) + 1, memory_order_relaxed);
}

void spw_monitor_unlock(spw_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void spw_monitor_sleep(spw_monitor *monitor, pthread_cond_t *condition, uint64_t deadline_ns) {
    if (deadline_ns == UINT64_MAX) {
        pthread_cond_wait(condition, &monitor->mutex);
        return;
    }
    struct timespec until = {(time_t)(deadline_ns / 1000000000), (long)(deadline_ns % 1000000000)};
    pthread_cond_timedwait(condition, &monitor->mutex, &until);
}

uint64_t spw_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
