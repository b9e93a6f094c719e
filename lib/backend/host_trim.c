/* Watches how much of the spill file is cached, and writes back and drops the excess. */
#include "backend/host_trim.h"

#include "backend/keeper.h"

/* Enough for the kernel's read-ahead on several threads, when frames have the whole budget. */
#define LEAST_ALLOWANCE (UINT64_C(32) << 20)
#define STEP_BYTES (UINT64_C(32) << 20)
#define ALERT_PERIOD_NS UINT64_C(5000000)
#define CALM_PERIOD_NS UINT64_C(200000000)

/* Counting cached pages can be slow on an old kernel, so it gets at most this share of a core. */
enum {
    SLEEP_PER_COUNT = 20
};

static uint64_t allowance(spw_trimmer *trimmer) {
    int64_t spare = atomic_load(&trimmer->spare_frames);
    uint64_t bytes = spare > 0 ? (uint64_t)spare * trimmer->map->space->page_bytes : 0;
    return bytes > LEAST_ALLOWANCE ? bytes : LEAST_ALLOWANCE;
}

static uint32_t step_pages(const spw_trimmer *trimmer) {
    uint64_t page_bytes = trimmer->map->space->page_bytes;
    return (uint32_t)((STEP_BYTES + page_bytes - 1) / page_bytes);
}

void spw_trimmer_drop_all(spw_trimmer *trimmer) {
    uint32_t step = step_pages(trimmer);
    for (uint32_t page = 0; spw_host_map_uncache(trimmer->map, page, step) > page + step;)
        page += step;
}

static void *trim(void *argument) {
    spw_trimmer *trimmer = argument;
    uint64_t period_ns = ALERT_PERIOD_NS, last_cached = 0;
    spw_monitor_lock(&trimmer->monitor);
    while (!trimmer->stopping) {
        spw_monitor_unlock(&trimmer->monitor);
        uint64_t start_ns = spw_monotonic_ns(), cached = spw_spill_cached(trimmer->map->spill);
        uint64_t least_ns = (spw_monotonic_ns() - start_ns) * SLEEP_PER_COUNT;
        bool over = cached > allowance(trimmer);
        if (over)
            spw_trimmer_drop_all(trimmer);
        if (atomic_exchange(&trimmer->alert, false) || cached != last_cached)
            period_ns = ALERT_PERIOD_NS;
        else if (period_ns < CALM_PERIOD_NS)
            period_ns += period_ns / 4;
        last_cached = cached;
        spw_monitor_lock(&trimmer->monitor);
        if (!trimmer->stopping)
            spw_monitor_sleep(&trimmer->monitor, &trimmer->monitor.timer,
                              start_ns + (period_ns > least_ns ? period_ns : least_ns));
    }
    spw_monitor_unlock(&trimmer->monitor);
    return NULL;
}

void spw_trimmer_init(spw_trimmer *trimmer, spw_host_map *map) {
    trimmer->map = map;
    spw_monitor_init(&trimmer->monitor);
}

void spw_trimmer_watch(spw_trimmer *trimmer, bool alert) {
    /* Without the thread the kernel still reclaims the cache, only later. */
    if (!trimmer->started)
        trimmer->started = spw_thread_start(&trimmer->thread, "spw-trimmer", trim, trimmer) == 0;
    if (alert && !atomic_exchange(&trimmer->alert, true))
        pthread_cond_signal(&trimmer->monitor.timer);
}

void spw_trimmer_destroy(spw_trimmer *trimmer) {
    if (trimmer->started) {
        spw_monitor_lock(&trimmer->monitor);
        trimmer->stopping = true;
        pthread_cond_signal(&trimmer->monitor.timer);
        spw_monitor_unlock(&trimmer->monitor);
        pthread_join(trimmer->thread, NULL);
    }
    spw_monitor_destroy(&trimmer->monitor);
}
