/* Assertions on Spillway's statuses, and small conveniences that tests share. */
#ifndef SPW_TESTS_EXPECT_H
#define SPW_TESTS_EXPECT_H

#include <criterion/criterion.h>
#include <spillway/spillway.h>
#include <string.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Criterion sends every assertion that passes to its runner, which is slow in a loop. */
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail(__VA_ARGS__);                                                           \
    } while (0)

#define OK(call) REQUIRE((call) == SPW_OK, "%s: %s", #call, spw_last_error())

/* The call returns `status`, and its message has `words` in it. */
#define FAILS(call, status, words)                                                                 \
    do {                                                                                           \
        spw_status got_ = (call);                                                                  \
        cr_assert(got_ == (status) && strstr(spw_last_error(), words), "%s gave %s: %s", #call,    \
                  spw_status_name(got_), spw_last_error());                                        \
    } while (0)

static inline spw_stats stats_of(spw_pool *pool) {
    spw_stats stats = {.struct_size = sizeof stats};
    OK(spw_get_stats(pool, &stats));
    return stats;
}

static inline spw_block_info info_of(spw_pool *pool, const void *block) {
    spw_block_info info = {.struct_size = sizeof info};
    OK(spw_get_block_info(pool, block, &info));
    return info;
}

static inline char *allocate(spw_pool *pool, uint64_t bytes, uint32_t flags) {
    void *block;
    OK(spw_alloc(pool, bytes, flags, NULL, &block));
    return block;
}

static inline spw_lease lease_one(spw_pool *pool, const void *start, uint64_t bytes, uint64_t mode,
                                  spw_stream stream) {
    spw_lease lease;
    OK(spw_acquire(pool, &(spw_range){start, bytes, mode, NULL}, 1, stream, &lease));
    return lease;
}

/* SplitMix64. */
static inline uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

#endif
