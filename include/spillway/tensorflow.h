/* Makes Spillway the allocator of the TensorFlow in this process.
 *
 * These calls are in libspillway_tensorflow, which is built against one TensorFlow and serves only
 * that one. With SPILLWAY_ENABLE=1 in the environment, a program that is linked with the library or
 * preloads it needs no call at all. All calls are thread-safe, and after a failure
 * spw_tensorflow_error() names the cause. */
#ifndef SPILLWAY_TENSORFLOW_H
#define SPILLWAY_TENSORFLOW_H

#include <spillway/spillway.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /* The CPU's tensors are paged if there is no GPU. These page them anyway, or never. */
    SPW_TENSORFLOW_CPU = 1,
    SPW_TENSORFLOW_NO_CPU = 2,
    /* The program never writes to a tensor that TensorFlow has seen, as in Python. Without this
     * promise, the CPU tensors that it feeds and fetches are held for as long as they live. */
    SPW_TENSORFLOW_IMMUTABLE = 4,
};

/* Call it before the first tensor, session or eager context is made; later it fails with
 * SPW_ERR_INVALID. `options` may be NULL, and is copied. It can succeed only once. */
SPW_API spw_status spw_tensorflow_enable(const spw_options *options, uint32_t flags);

/* The same with one setting: the most that tensors may hold of each GPU or, with no GPU, of RAM. */
SPW_API spw_status spw_tensorflow_limit(uint64_t bytes);

/* The cause of this thread's latest failure in one of these calls. */
SPW_API const char *spw_tensorflow_error(void);

/* Lists the pools, which last as long as the process: NULL once `index` is past the last. `device`
 * (optional) receives "CPU:0", "GPU:0" and so on. The CPU's pool is there from enabling, and a
 * GPU's from when TensorFlow first sets up that device. */
SPW_API spw_pool *spw_tensorflow_pool(uint32_t index, const char **device);

/* Keeps the tensor that contains `data` safe to read and write until it is freed. Call it before
 * handing that memory to another library, as with DLPack. Other memory is ignored. */
SPW_API spw_status spw_tensorflow_hold(const void *data);

#ifdef __cplusplus
}
#endif
#endif
