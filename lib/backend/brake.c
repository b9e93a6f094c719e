#include "backend/brake.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct spw_brake_thread {
    long id;
    uint64_t written_bytes;
} thread;

static _Atomic uint32_t brakes_on; /* one for each pool that is catching up */

static void wait_for_release(int signal_number) {
    (void)signal_number;
    int saved = errno;
    uint32_t seen = brakes_on;
    if (seen)
        syscall(SYS_futex, &brakes_on, FUTEX_WAIT_PRIVATE, seen, &(struct timespec){.tv_sec = 1});
    errno = saved;
}

static bool handler_is_ours(void) {
    struct sigaction action;
    if (sigaction(SIGURG, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return action.sa_handler == wait_for_release;
    action =
        (struct sigaction){.sa_handler = wait_for_release, .sa_flags = SA_RESTART | SA_ONSTACK};
    return sigaction(SIGURG, &action, NULL) == 0;
}

/* Returns what follows the last `label` in one of a thread's files under /proc, or "". */
static const char *read_field(long id, const char *file, const char *label, char (*text)[1024]) {
    snprintf(*text, sizeof *text, "/proc/self/task/%ld/%s", id, file);
    int fd = open(*text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return "";
    ssize_t length = read(fd, *text, sizeof *text - 1);
    close(fd);
    (*text)[length > 0 ? length : 0] = '\0';
    const char *found = "";
    for (const char *at = *text; (at = strstr(at, label));)
        found = at += strlen(label);
    return found;
}

/* A thread that sleeps is left alone, or the signal would end its poll or its sleep early. */
static bool is_at_work(long id) {
    char text[1024], state = *read_field(id, "stat", ") ", &text);
    return state == 'R' || state == 'D';
}

static int by_id(const void *first, const void *second) {
    long a = ((const thread *)first)->id, b = ((const thread *)second)->id;
    return (a > b) - (a < b);
}

static void stop_if_writing(const spw_brake *brake, const thread *now) {
    const thread *before =
        brake->count ? bsearch(now, brake->threads, brake->count, sizeof *now, by_id) : NULL;
    if (now->written_bytes != (before ? before->written_bytes : 0) &&
        now->id != syscall(SYS_gettid) && is_at_work(now->id) && handler_is_ours())
        syscall(SYS_tgkill, getpid(), now->id, SIGURG);
}

void spw_brake_on(spw_brake *brake) {
    brakes_on++;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    spw_brake seen = {0};
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        char text[1024];
        thread now = {.id = strtol(entry->d_name, NULL, 10)};
        /* The kernel charges a page to the thread that makes it dirty. */
        now.written_bytes = strtoull(read_field(now.id, "io", "\nwrite_bytes: ", &text), NULL, 10);
        if (!now.written_bytes)
            continue;
        stop_if_writing(brake, &now);
        thread *grown = realloc(seen.threads, (seen.count + 1) * sizeof now);
        if (grown) {
            seen.threads = grown;
            seen.threads[seen.count++] = now;
        }
    }
    closedir(tasks);
    if (seen.count)
        qsort(seen.threads, seen.count, sizeof *seen.threads, by_id);
    spw_brake_destroy(brake);
    *brake = seen;
}

void spw_brake_off(void) {
    if (--brakes_on == 0)
        syscall(SYS_futex, &brakes_on, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void spw_brake_destroy(spw_brake *brake) {
    free(brake->threads);
}

static void release_in_child(void) {
    brakes_on = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, release_in_child);
}
