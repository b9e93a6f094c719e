/* What every benchmark needs of its process. An error ends the program. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <spillway/spillway.h>

#define MIB (UINT64_C(1) << 20)

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void check(spw_status status);

/* In seconds: the wall clock, and this thread's use of the processor. */
double now(void);
double cpu_now(void);

uint64_t next_random(uint64_t *state);

/* Bytes that this process has read from storage and sent to it, by the kernel's count. */
typedef struct traffic {
    double read, written;
} traffic;
traffic traffic_since(traffic start);

/* Runs a program, with `preload` as LD_PRELOAD. Returns its output to free, or NULL if it fails. */
char *capture(const char *const *argv, const char *preload);

#endif
