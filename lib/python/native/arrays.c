/* Blocks for NumPy, which touches them at any time and takes no leases. So none can ever move: an
 * array is pinned in RAM while arrays have a modest share of it, and is otherwise used in place in
 * the spill file, under a lease that lasts as long as it does. */
#include "native.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    PINNED_SHARE = 3,    /* the rest is for tensors, and for caching the arrays on disk */
    ALIGNMENT = 2 << 20, /* of every block of a page or more */
};

typedef struct array {
    void *data; /* first, as the key of the tree */
    size_t bytes;
    spw_pool *pool;
    spw_lease lease;  /* 0 if it is pinned */
    unsigned process; /* the value of `generation` that made it */
    uint64_t born, died;
    struct array *next_kept;
} array;

/* `lock` guards the tree and the list, and is never held across a call on a pool. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, making = PTHREAD_MUTEX_INITIALIZER;
static void *live;
static array *kept; /* freed, but a forked child may still read them from the file */
static unsigned generation;

static _Atomic(spw_pool *) shared_pool, own_pool;
static _Atomic(const spw_options *) own_options;
static _Atomic uint64_t pinned_bytes, budget_bytes, budget_second;

void spw_python_arrays_use(spw_pool *pool, const spw_options *options) {
    shared_pool = pool;
    own_options = options;
    budget_second = 0;
}

spw_pool *spw_python_arrays_pool(void) {
    return own_pool;
}

static spw_status choose_pool(spw_pool **pool) {
    spw_status status = SPW_OK;
    *pool = shared_pool;
    if (*pool)
        return status;
    pthread_mutex_lock(&making);
    *pool = own_pool;
    if (!*pool && (status = spw_python_host_pool(own_options, pool)) == SPW_OK)
        own_pool = *pool;
    pthread_mutex_unlock(&making);
    return status;
}

/* Statistics can take milliseconds with a large spill file, so they are read once a second. */
static uint64_t ram_budget(spw_pool *pool) {
    uint64_t second = (uint64_t)time(NULL);
    spw_stats stats = {.struct_size = sizeof stats};
    if (second != budget_second && spw_get_stats(pool, &stats) == SPW_OK) {
        budget_bytes = stats.tier[SPW_TIER_RAM].budget_bytes;
        budget_second = second;
    }
    return budget_bytes;
}

static spw_status put_on_disk(array *made) {
    spw_status status = spw_alloc(made->pool, made->bytes, SPW_ALLOC_PAGED, NULL, &made->data);
    if (status != SPW_OK)
        return status;
    spw_range range = {made->data, SPW_TO_END, SPW_WRITE | SPW_IN_PLACE, NULL};
    status = spw_evict(made->pool, made->data, made->bytes);
    if (status == SPW_OK)
        status = spw_acquire(made->pool, &range, 1, NULL, &made->lease);
    if (status != SPW_OK) {
        spw_free(made->pool, made->data, NULL);
        made->lease = 0;
    }
    return status;
}

/* Without room on disk, an array may still have all the RAM that is left. */
static spw_status place(array *made) {
    uint64_t pinned = atomic_fetch_add(&pinned_bytes, made->bytes) + made->bytes;
    if (pinned > ram_budget(made->pool) / PINNED_SHARE) {
        pinned_bytes -= made->bytes;
        if (put_on_disk(made) == SPW_OK) {
            spw_forks_follow(1);
            return SPW_OK;
        }
        pinned_bytes += made->bytes;
    }
    spw_status status = spw_alloc(made->pool, made->bytes, 0, NULL, &made->data);
    if (status != SPW_OK)
        pinned_bytes -= made->bytes;
    return status;
}

static void give_back(array *ended) {
    /* Freed first, its pages are dead by the time that they can move. */
    spw_free(ended->pool, ended->data, NULL);
    if (ended->lease) {
        spw_release(ended->pool, ended->lease);
        spw_forks_follow(-1);
    } else {
        pinned_bytes -= ended->bytes;
    }
    free(ended);
}

/* Frees an array, unless a child has it. A child's pinned arrays are its own copies. */
static void retire(array *ended) {
    if (ended->process != generation) {
        free(ended);
    } else if (ended->lease && spw_forks_alive(ended->born, ended->died)) {
        pthread_mutex_lock(&lock);
        ended->next_kept = kept;
        kept = ended;
        pthread_mutex_unlock(&lock);
    } else {
        give_back(ended);
    }
}

void spw_python_arrays_collect(void) {
    pthread_mutex_lock(&lock);
    array *list = kept;
    kept = NULL;
    pthread_mutex_unlock(&lock);
    for (array *next = NULL; list; list = next) {
        next = list->next_kept;
        retire(list);
    }
}

static int by_address(const void *first, const void *second) {
    uintptr_t a = (uintptr_t)(*(void *const *)first), b = (uintptr_t)(*(void *const *)second);
    return (a > b) - (a < b);
}

void *spw_array_alloc(size_t bytes) {
    spw_python_arrays_collect();
    array *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (array){.bytes = bytes, .process = generation, .born = spw_forks_now()};
    if (choose_pool(&made->pool) != SPW_OK || place(made) != SPW_OK) {
        /* NumPy raises MemoryError, and has no way to say why. */
        char message[1024];
        snprintf(message, sizeof message, "no room for a NumPy array: %s", spw_last_error());
        spw_python_log(NULL, SPW_LOG_WARN, message);
        free(made);
        return NULL;
    }
    void *data = made->data;
    pthread_mutex_lock(&lock);
    bool listed = tsearch(made, &live, by_address) != NULL;
    pthread_mutex_unlock(&lock);
    if (!listed)
        give_back(made);
    return listed ? data : NULL;
}

size_t spw_array_bytes(const void *data) {
    if (!data || (uintptr_t)data % ALIGNMENT)
        return 0;
    pthread_mutex_lock(&lock);
    array *const *found = tfind(&data, &live, by_address);
    size_t bytes = found ? (*found)->bytes : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

void spw_array_free(void *data) {
    pthread_mutex_lock(&lock);
    array *ended = *(array **)tfind(&data, &live, by_address);
    tdelete(&data, &live, by_address);
    pthread_mutex_unlock(&lock);
    ended->died = spw_forks_now();
    retire(ended);
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void in_parent(void) {
    pthread_mutex_unlock(&lock);
}

/* The pools are the parent's. The child makes one of its own if it needs to. */
static void in_child(void) {
    generation++;
    shared_pool = own_pool = NULL;
    pinned_bytes = budget_second = 0;
    pthread_mutex_init(&making, NULL);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
