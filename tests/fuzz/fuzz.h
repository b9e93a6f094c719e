/* What the libFuzzer targets share. Each runs in an empty directory of its own. */
#ifndef SPW_TESTS_FUZZ_H
#define SPW_TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that every input must have. */
#define HOLDS(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The input as a string to free. */
char *fuzz_text(const uint8_t *data, size_t size) __attribute__((returns_nonnull));

void fuzz_write(const char *path, const void *bytes, size_t size);

/* Keeps what is written to standard error from now on. */
void fuzz_listen(void);

/* Requires silence since then of a call that succeeded, and otherwise one line of text that has
 * `subject` in it. */
void fuzz_expect_complaint(bool succeeded, const char *subject);

#endif
