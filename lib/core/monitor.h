/* The pool's one lock, and the two things that threads sleep on under it.
 *
 * Lock order: the list of pools (fork), then a monitor, then any lock of a back end. */
#ifndef SPW_CORE_MONITOR_H
#define SPW_CORE_MONITOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct spw_monitor {
    pthread_mutex_t mutex;
    _Atomic uint32_t turns;  /* counts the times that it was taken */
    pthread_cond_t progress; /* a move has ended: callers sleep here */
    pthread_cond_t timer;    /* the next tick is due sooner: the keeper sleeps here */
} spw_monitor;

void spw_monitor_init(spw_monitor *monitor);
void spw_monitor_destroy(spw_monitor *monitor);
void spw_monitor_lock(spw_monitor *monitor);
void spw_monitor_unlock(spw_monitor *monitor);

/* Sleeps on one of the monitor's conditions, at most until `deadline_ns` (UINT64_MAX: no limit). */
void spw_monitor_sleep(spw_monitor *monitor, pthread_cond_t *condition, uint64_t deadline_ns);

/* The clock of those deadlines. */
uint64_t spw_monotonic_ns(void);

#endif
