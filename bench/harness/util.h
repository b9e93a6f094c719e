/* Arrays and numbers, as every part of the harness needs them. */
#ifndef SPW_BENCH_UTIL_H
#define SPW_BENCH_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIB (UINT64_C(1) << 20)

/* These end the program when memory runs out. */
void *zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *with_room(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* A growing array, empty when zeroed. Its capacity is the next power of two. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
    }
#define PUSH(array, ...)                                                                           \
    ((array).at = with_room((array).at, (array).count, sizeof *(array).at),                        \
     (array).at[(array).count] = (__VA_ARGS__), (void)(array).count++)

uint64_t random_next(uint64_t *state);
double random_fraction(uint64_t *state); /* from 0 up to, not including, 1 */

static inline uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

#endif
