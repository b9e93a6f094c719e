/* NumPy's allocator hook. It needs neither NumPy's headers nor Python's. */
#include "native.h"

#include <dlfcn.h>
#include <string.h>

enum {
    /* Rounding a smaller array up to whole pages would waste too much. */
    LEAST_BYTES = 8 << 20,
    ZEROING_STEP = 4096,
};

/* Version 1 of PyDataMem_Handler, from NumPy's NEP 49. */
typedef struct handler {
    char name[127];
    uint8_t version;
    void *context;
    void *(*allocate)(void *context, size_t bytes);
    void *(*allocate_zeroed)(void *context, size_t count, size_t each);
    void *(*resize)(void *context, void *data, size_t bytes);
    void (*release)(void *context, void *data, size_t bytes);
} handler;

static handler inner;
static int (*has_gil)(void);
static void *(*drop_gil)(void);
static void (*take_gil)(void *thread);

/* Most of a new block is zero already, and only reading it takes no memory and no write-back. */
static void make_zero(char *data, size_t bytes) {
    static const char zeros[ZEROING_STEP];
    for (size_t at = 0; at < bytes; at += ZEROING_STEP) {
        size_t piece = bytes - at < ZEROING_STEP ? bytes - at : ZEROING_STEP;
        if (memcmp(data + at, zeros, piece) != 0)
            memset(data + at, 0, piece);
    }
}

static void *allocate_large(size_t bytes, bool zeroed) {
    void *thread = has_gil() ? drop_gil() : NULL;
    void *data = spw_array_alloc(bytes);
    if (data && zeroed)
        make_zero(data, bytes);
    if (thread)
        take_gil(thread);
    return data;
}

static void *allocate(void *context, size_t bytes) {
    return bytes < LEAST_BYTES ? inner.allocate(context, bytes) : allocate_large(bytes, false);
}

static void *allocate_zeroed(void *context, size_t count, size_t each) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, each, &bytes) || bytes < LEAST_BYTES)
        return inner.allocate_zeroed(context, count, each);
    return allocate_large(bytes, true);
}

static void release(void *context, void *data, size_t bytes) {
    if (spw_array_bytes(data))
        spw_array_free(data);
    else
        inner.release(context, data, bytes);
}

/* Nothing says how large the old array is, but it can be grown by its own allocator first. */
static void *adopt(void *context, void *data, size_t bytes) {
    void *large = allocate_large(bytes, false);
    if (!large)
        return NULL;
    void *grown = inner.resize(context, data, bytes);
    if (!grown) {
        spw_array_free(large);
        return NULL;
    }
    memcpy(large, grown, bytes);
    inner.release(context, grown, bytes);
    return large;
}

static void *resize(void *context, void *data, size_t bytes) {
    size_t had = spw_array_bytes(data);
    if (!had)
        return bytes < LEAST_BYTES ? inner.resize(context, data, bytes)
                                   : adopt(context, data, bytes);
    if (bytes <= had && bytes >= had / 2)
        return data;
    /* NumPy's text readers grow an array a few rows at a time, which must not copy it each time. */
    size_t room = bytes > had && bytes < had + had / 4 ? had + had / 4 : bytes;
    void *moved = room < LEAST_BYTES ? inner.resize(context, NULL, room ? room : 1)
                                     : allocate_large(room, false);
    if (moved) {
        memcpy(moved, data, bytes < had ? bytes : had);
        spw_array_free(data);
    }
    return moved;
}

const void *spw_python_numpy_handler(const void *given) {
    static handler ours = {"spillway", 1, NULL, allocate, allocate_zeroed, resize, release};
    if (given == &ours)
        return &ours;
    has_gil = (int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Check");
    drop_gil = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyEval_SaveThread");
    take_gil = (void (*)(void *))dlsym(RTLD_DEFAULT, "PyEval_RestoreThread");
    if (!has_gil || !drop_gil || !take_gil)
        return NULL;
    inner = *(const handler *)given;
    ours.context = inner.context;
    return &ours;
}
