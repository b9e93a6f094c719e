#include "micro.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE); /* other threads may be running; stdout is flushed line by line */
}

void check(spw_status status) {
    if (status != SPW_OK)
        die("%s", spw_last_error());
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (*state ^ *state >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

spw_pool *open_pool(const settings *config, uint64_t ram, const char *policy) {
    spw_options options = {
        .struct_size = sizeof options,
        .backend = "host",
        .ram = ram,
        .dir = config->dir,
        .policy = config->policy ? config->policy : policy,
        .prefetch = SPW_ON,
        .guard = SPW_OFF,
        .log = SPW_LOG_OFF,
        .page = PAGE_BYTES,
        .idle_ms = 3600 * 1000, /* it must not shrink during the peer's turn */
    };
    spw_pool *pool = NULL;
    check(spw_pool_create(&options, &pool));
    return pool;
}

spw_stats pool_stats(spw_pool *pool) {
    spw_stats stats = {.struct_size = sizeof stats};
    check(spw_get_stats(pool, &stats));
    return stats;
}

void settle(spw_pool *pool) {
    while (pool_stats(pool).moves_pending)
        usleep(500);
}

/* Random, in case the storage compresses or skips zeros. */
void fill_randomly(uint64_t *words, uint64_t bytes) {
    uint64_t state = (uintptr_t)words;
    for (uint64_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = next_random(&state);
}

/* Not inlined, so that both sides run the same machine code. */
__attribute__((noinline)) void increment(uint64_t *words, uint64_t bytes) {
    for (uint64_t i = 0; i < bytes / sizeof *words; i++)
        words[i]++;
}

void sweep(spw_pool *pool, void *block, uint64_t bytes, uint64_t mode, visit_fn *visit) {
    for (uint64_t offset = 0; offset < bytes; offset += LEASE_BYTES) {
        spw_range range = {.start = (char *)block + offset, .bytes = LEASE_BYTES, .mode = mode};
        spw_lease lease = 0;
        check(spw_acquire(pool, &range, 1, NULL, &lease));
        visit(range.data, LEASE_BYTES);
        check(spw_release(pool, lease));
    }
}

void *make_block(spw_pool *pool, const settings *config) {
    void *block = NULL;
    check(spw_alloc(pool, config->size, SPW_ALLOC_PAGED, NULL, &block));
    sweep(pool, block, config->size, SPW_OVERWRITE, fill_randomly);
    settle(pool);
    return block;
}

uint64_t *map_huge(uint64_t bytes) {
    char *start =
        mmap(NULL, bytes + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        die("cannot map %g MiB: %s", (double)bytes / MIB, strerror(errno));
    uint64_t skipped = -(uintptr_t)start % PAGE_BYTES;
    if (skipped)
        munmap(start, skipped);
    munmap(start + skipped + bytes, PAGE_BYTES - skipped);
    uint64_t *words = (uint64_t *)(start + skipped);
    madvise(words, bytes, MADV_HUGEPAGE); /* without huge pages, neither side has them */
    fill_randomly(words, bytes);
    return words;
}

int make_file(const settings *config, int flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/spillway-micro-XXXXXX", config->dir);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        die("cannot make a file in %s (see --dir): %s", config->dir, strerror(errno));
    unlink(path);
    if (fcntl(fd, F_SETFL, flags))
        die("%s does not allow direct I/O (see --dir): %s", config->dir, strerror(errno));
    int error = posix_fallocate(fd, 0, (off_t)config->size);
    uint64_t *page = map_huge(PAGE_BYTES);
    for (uint64_t offset = 0; offset < config->size && !error; offset += PAGE_BYTES) {
        increment(page, PAGE_BYTES);
        if (pwrite(fd, page, PAGE_BYTES, (off_t)offset) != PAGE_BYTES)
            error = errno ? errno : EIO;
    }
    munmap(page, PAGE_BYTES);
    if (error || fdatasync(fd))
        die("cannot write a file in %s: %s", config->dir, strerror(error ? error : errno));
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return fd;
}

traffic traffic_since(traffic start) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (traffic){512.0 * (double)usage.ru_inblock - start.read,
                     512.0 * (double)usage.ru_oublock - start.written};
}

/* This process's environment, with `setting` in place of its LD_PRELOAD. */
static char **environment_with(char *setting) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **copy = calloc(count + 2, sizeof *copy);
    if (!copy)
        die("out of memory");
    char **next = copy;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], "LD_PRELOAD=", 11) != 0)
            *next++ = environ[i];
    }
    *next = setting;
    return copy;
}

static pid_t spawn(const char *const *argv, const char *preload, int output) {
    char setting[256];
    snprintf(setting, sizeof setting, "LD_PRELOAD=%s", preload ? preload : "");
    char **environment = environment_with(setting);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (preload) /* the loader complains of a library that is not installed */
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int error = posix_spawn(&child, argv[0], &actions, NULL, (char *const *)argv, environment);
    if (error)
        die("cannot run %s: %s", argv[0], strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return child;
}

char *capture(const char *const *argv, const char *preload) {
    int ends[2];
    FILE *stream = pipe2(ends, O_CLOEXEC) ? NULL : fdopen(ends[0], "r");
    if (!stream)
        die("cannot make a pipe: %s", strerror(errno));
    pid_t child = spawn(argv, preload, ends[1]);
    close(ends[1]);
    char *text = NULL;
    size_t capacity = 0;
    bool has_output = getdelim(&text, &capacity, '\0', stream) > 0;
    fclose(stream);
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0 && has_output)
        return text;
    free(text);
    return NULL;
}
