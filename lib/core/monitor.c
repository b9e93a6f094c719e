/* The pool's lock and its timed sleeps. */
#include "core/monitor.h"

#include <time.h>

enum {
    FIRST_PAUSE_NS = 2000,
    LAST_PAUSE_NS = 32000
};

void spw_monitor_init(spw_monitor *monitor) {
    pthread_mutex_init(&monitor->mutex, NULL);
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

/* Most holders leave within a fraction of a microsecond, far less than a sleep costs. Trying less
 * and less often lets a busy thread make many calls for each time that the pool's records must
 * cross to another core. */
void spw_monitor_lock(spw_monitor *monitor) {
    for (uint64_t pause_ns = FIRST_PAUSE_NS; pause_ns <= LAST_PAUSE_NS; pause_ns *= 2) {
        if (pthread_mutex_trylock(&monitor->mutex) == 0)
            return;
        for (uint64_t until_ns = spw_monotonic_ns() + pause_ns; spw_monotonic_ns() < until_ns;) {
        }
    }
    pthread_mutex_lock(&monitor->mutex);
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
