/* Memory, errors and numbers, as every part of the harness needs them. */
#ifndef SPW_BENCH_UTIL_H
#define SPW_BENCH_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIB (UINT64_C(1) << 20)

/* These three end the program when memory runs out. */
void *zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *with_room(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
/* A copy of a name that is safe to show: valid UTF-8 with no control characters. */
char *printable(const char *text, size_t length) __attribute__((returns_nonnull));

/* A growing array, empty when zeroed. Its capacity is the next power of two. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
    }
#define PUSH(array, ...)                                                                           \
    ((array).at = with_room((array).at, (array).count, sizeof *(array).at),                        \
     (array).at[(array).count] = (__VA_ARGS__), (void)(array).count++)

/* Prints one line to standard error and returns false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Digits alone, with no sign or space, and no overflow. */
bool parse_whole(const char *text, size_t length, uint64_t *value);

uint64_t random_next(uint64_t *state);
double random_fraction(uint64_t *state); /* from 0 up to, not including, 1 */

typedef struct short_text {
    char text[32];
} short_text;

short_text bytes_text(double bytes);     /* "1.50 GiB" */
short_text seconds_text(double seconds); /* "12.3 ms" */

static inline uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

#endif
