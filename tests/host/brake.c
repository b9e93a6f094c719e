/* The brake stops a thread that is writing to a file, and only that. */
#include "backend/brake.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool running;
static atomic_ulong writes, sums, own_signals;
static pthread_t writer, bystander;
static spw_brake brake;

static void *keep_writing(void *unused) {
    char name[] = "brake-XXXXXX";
    int fd = mkstemp(name);
    unlink(name);
    while (running && pwrite(fd, "x", 1, 0) == 1 && ftruncate(fd, 0) == 0)
        writes++;
    close(fd);
    return unused;
}

static void *keep_counting(void *unused) {
    while (running)
        sums++;
    return unused;
}

static void start(void) {
    if (access("/proc/self/io", R_OK) != 0)
        cr_skip_test("the kernel does not count each thread's writes");
    running = true;
    pthread_create(&writer, NULL, keep_writing, NULL);
    pthread_create(&bystander, NULL, keep_counting, NULL);
}

static void stop(void) {
    running = false;
    pthread_join(writer, NULL);
    pthread_join(bystander, NULL);
    spw_brake_destroy(&brake);
}

static bool advances(const atomic_ulong *count) {
    unsigned long before = *count;
    usleep(100000);
    return *count != before;
}

static void await(const atomic_ulong *count) {
    while (!advances(count))
        continue;
}

TestSuite(brake, .timeout = 60);

/* A busy machine can make any one try inconclusive. The timeout fails the test. */
Test(brake, holds_a_writer_for_a_bounded_time_while_others_run) {
    start();
    for (bool held = false; !held; spw_brake_off()) {
        await(&writes);
        spw_brake_on(&brake);
        usleep(20000);
        unsigned long before = writes;
        usleep(200000);
        held = advances(&sums) && writes == before;
        await(&writes); /* with the brake still on */
    }
    stop();
}

static void count_signal(int number) {
    (void)number;
    own_signals++;
}

Test(brake, leaves_alone_a_program_that_handles_the_signal) {
    signal(SIGURG, count_signal);
    start();
    await(&writes);
    spw_brake_on(&brake);
    await(&writes);
    spw_brake_off();
    stop();
    cr_assert_eq(own_signals, 0);
    cr_assert_eq(signal(SIGURG, SIG_DFL), count_signal);
}
