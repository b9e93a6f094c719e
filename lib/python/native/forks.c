/* Knows whether forked children are still running, whoever waits for them and whatever files they
 * close. Each child inherits a System V segment, which the kernel removes when the last process
 * that has it exits or calls exec. */
#include "native.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/shm.h>

typedef struct child {
    struct child *next;
    uint64_t forked_at;
    int segment;
} child;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these three */
static child *children;
static void *attached;       /* the newest child's segment, until the fork has happened */
static uint64_t lost_one_at; /* the latest fork that could not be followed */
static _Atomic uint64_t count;
static atomic_int followers;

uint64_t spw_forks_now(void) {
    return ++count;
}

void spw_forks_follow(int change) {
    followers += change;
}

static void forget_the_ended(void) {
    for (child **link = &children; *link;) {
        child *one = *link;
        struct shmid_ds state;
        if (shmctl(one->segment, IPC_STAT, &state) == 0) {
            link = &one->next;
        } else {
            *link = one->next;
            free(one);
        }
    }
}

bool spw_forks_alive(uint64_t after, uint64_t before) {
    pthread_mutex_lock(&lock);
    forget_the_ended();
    bool alive = after < lost_one_at;
    for (const child *one = children; one; one = one->next)
        alive |= after < one->forked_at && one->forked_at < before;
    pthread_mutex_unlock(&lock);
    return alive;
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    attached = NULL;
    if (!followers)
        return;
    forget_the_ended();
    child *next = malloc(sizeof *next);
    int segment = next ? shmget(IPC_PRIVATE, 1, 0600) : -1;
    void *address = shmat(segment, NULL, SHM_RDONLY);
    shmctl(segment, IPC_RMID, NULL);
    if (!next || (intptr_t)address == -1) {
        free(next);
        lost_one_at = spw_forks_now();
        return;
    }
    *next = (child){children, spw_forks_now(), segment};
    children = next;
    attached = address;
}

static void in_parent(void) {
    if (attached)
        shmdt(attached);
    pthread_mutex_unlock(&lock);
}

static void in_child(void) {
    followers = 0;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
