/* Runs a piece of work in a process of its own, so that a driver that crashes, hangs or is left
 * with a sticky error costs one result and not the report. The caller must not have used CUDA. */
#ifndef SPW_CLI_JOB_H
#define SPW_CLI_JOB_H

#include <jansson.h>
#include <spillway/spillway.h>
#include <stdbool.h>

/* Adds its findings to `result`. It has passed if it returns. */
typedef void job_fn(const void *argument, json_t *result);

/* Returns an object with `name`, `status` (passed, failed or skipped), `detail` and `seconds`, and
 * the findings of a job that passed. A job still running at `deadline` is killed and has failed. */
json_t *job_run(const char *name, job_fn *body, const void *argument, double deadline);

bool job_has_status(const json_t *result, const char *status);

/* The clock of deadlines, in seconds. */
double job_clock(void);

/* These end the job, from any of its threads. */
_Noreturn void job_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void job_skip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails the job unless a call into the library succeeds. */
#define REQUIRE(call) job_require(call, #call)
void job_require(spw_status status, const char *call);

/* Zeroed memory, or the job fails. */
void *job_allocate(size_t bytes);

#endif
