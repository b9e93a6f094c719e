/* Watching and steering this user's running pools from another process.
 *
 * Every pool publishes its statistics ten times a second in a table that only its user can reach:
 * in $SPILLWAY_STATE_DIR, or else in /dev/shm or /tmp. No call here needs a pool or a GPU. */
#ifndef SPILLWAY_JOBS_H
#define SPILLWAY_JOBS_H

#include <spillway/spillway.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One live pool. The library allocates it, and later releases may add fields at the end. Its texts
 * come from another process: they are terminated, but may hold any other byte. */
typedef struct spw_job {
    const struct spw_job *next;
    uint64_t id;         /* never 0, and never that of another pool */
    const char *name;    /* of the process */
    const char *group;   /* "" unless it is in a named group */
    const char *bus_id;  /* of its GPU, "0000:3b:00.0"; "" on the host back end */
    uint32_t pid;        /* as the caller sees it; 0 if it is outside the caller's PID namespace */
    int32_t device;      /* its own process's CUDA ordinal; -1 on the host back end */
    uint32_t idle;       /* 1 if it has had no call for `idle_ms` */
    uint32_t stopped;    /* 1 after two seconds of silence, as under SIGSTOP or a debugger */
    uint32_t thrashing;  /* 1 while it mostly waits for the same pages to come back */
    uint64_t started_ns; /* CLOCK_MONOTONIC when the pool was made */
    uint64_t updated_ns; /* the same when `stats` were taken: divide differences by this one's */
    uint64_t share_bytes[SPW_TIERS]; /* its budgets, less what it now leaves to others */
    const spw_stats *stats;          /* `stall_ns` includes the waits that are still going on */
} spw_job;

/* Lists the live pools, those of this process included, by PID and then by age. `*first` is NULL if
 * there are none. Never waits for a job. SPW_ERR_IO if the table is not private to this user. */
SPW_API spw_status spw_jobs_list(const spw_job **first);

/* Frees a whole list. NULL does nothing. */
SPW_API void spw_jobs_free(const spw_job *first);

/* Has the pool `id` call spw_set_budget(tier, size), and waits for its answer, which usually takes
 * a tenth of a second. `budget_bytes` (optional) receives the new budget. SPW_ERR_INVALID if the
 * pool has ended or has no such tier. SPW_ERR_IO if there was no answer within `timeout_ms`; the
 * request is then withdrawn. */
SPW_API spw_status spw_job_set_budget(uint64_t id, spw_tier tier, uint64_t size,
                                      uint32_t timeout_ms, uint64_t *budget_bytes);

#ifdef __cplusplus
}
#endif
#endif
