#include "team.h"

#include "fail.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct team {
    pthread_mutex_t lock; /* guards the loop's fields, `joined` and `stopping` */
    pthread_cond_t started, finished;
    team_fn *work;
    void *context;
    uint32_t count, grain, claimed, done;
    uint32_t joined;
    bool stopping;
    uint32_t helpers;
    pthread_t helper[];
};

/* Work is claimed piece by piece, so a member that a mover has displaced delays one piece only. */
static void take_part(team *threads, uint32_t member) {
    while (threads->claimed < threads->count) {
        uint32_t first = threads->claimed;
        uint32_t left = threads->count - first;
        uint32_t end = first + (left < threads->grain ? left : threads->grain);
        threads->claimed = end;
        pthread_mutex_unlock(&threads->lock);
        threads->work(threads->context, member, first, end);
        pthread_mutex_lock(&threads->lock);
        threads->done += end - first;
        if (threads->done == threads->count)
            pthread_cond_signal(&threads->finished);
    }
}

static void *help(void *argument) {
    team *threads = argument;
    pthread_mutex_lock(&threads->lock);
    uint32_t member = ++threads->joined;
    while (!threads->stopping) {
        if (threads->claimed < threads->count)
            take_part(threads, member);
        else
            pthread_cond_wait(&threads->started, &threads->lock);
    }
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

void team_run(team *threads, team_fn *work, void *context, uint32_t count, uint32_t grain) {
    pthread_mutex_lock(&threads->lock);
    threads->work = work;
    threads->context = context;
    threads->count = count;
    threads->grain = grain;
    threads->claimed = threads->done = 0;
    if (count > grain)
        pthread_cond_broadcast(&threads->started);
    take_part(threads, 0);
    while (threads->done < count)
        pthread_cond_wait(&threads->finished, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
}

team *team_create(uint32_t members) {
    team *threads = calloc(1, sizeof *threads + members * sizeof *threads->helper);
    if (!threads) {
        complain("out of memory for %u threads", members);
        return NULL;
    }
    pthread_mutex_init(&threads->lock, NULL);
    pthread_cond_init(&threads->started, NULL);
    pthread_cond_init(&threads->finished, NULL);
    for (; threads->helpers + 1 < members; threads->helpers++) {
        int error = pthread_create(&threads->helper[threads->helpers], NULL, help, threads);
        if (error) {
            complain("cannot start %u threads (lower --threads): %s", members, strerror(error));
            team_destroy(threads);
            return NULL;
        }
    }
    return threads;
}

void team_destroy(team *threads) {
    if (!threads)
        return;
    pthread_mutex_lock(&threads->lock);
    threads->stopping = true;
    pthread_cond_broadcast(&threads->started);
    pthread_mutex_unlock(&threads->lock);
    for (uint32_t i = 0; i < threads->helpers; i++)
        pthread_join(threads->helper[i], NULL);
    pthread_cond_destroy(&threads->started);
    pthread_cond_destroy(&threads->finished);
    pthread_mutex_destroy(&threads->lock);
    free(threads);
}

uint32_t team_size(const team *threads) {
    return threads->helpers + 1;
}
