/* How the program reports errors: one line on standard error, from where the cause is known. */
#ifndef MOLECULE_FAIL_H
#define MOLECULE_FAIL_H

#include <spillway/spillway.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the message and is false, so that a caller can `return FAIL(...)`. */
#define FAIL(...) (complain(__VA_ARGS__), false)

/* True for SPW_OK. Otherwise prints what Spillway says went wrong. */
static inline bool succeeded(spw_status status) {
    return status == SPW_OK || FAIL("%s", spw_last_error());
}

#ifdef __cplusplus
}
#endif
#endif
