/* What the Python package needs in C: code that runs without the GIL, and the options, whose layout
 * Python then need not know. Only the package calls it, so none of it is a promised interface. */
#ifndef SPW_PYTHON_NATIVE_H
#define SPW_PYTHON_NATIVE_H

#include <spillway/spillway.h>
#include <stdbool.h>

/* ---- options.c ---- */

/* Empty options that log to Python, or NULL without memory. They are never freed. */
SPW_API spw_options *spw_python_options(void);

/* Makes a pool on the host back end with the other settings of `options`, and no trace. */
SPW_API spw_status spw_python_host_pool(const spw_options *options, spw_pool **pool);

/* ---- messages.c ---- */

typedef void (*spw_python_reader)(uint32_t level, const char *message);

/* `reader` gets each message on a thread of its own, where it may wait for the GIL. NULL waits for
 * those queued to be read, and sends later ones to standard error. */
SPW_API void spw_python_read_messages(spw_python_reader reader);

/* An spw_log_fn. It never waits for the reader. */
void spw_python_log(void *context, uint32_t level, const char *message);

/* ---- arrays.c ---- */

/* New arrays come from `pool`, which is on the host back end. With NULL they come from one of their
 * own, made from `options` when it is first needed. Call it again after changing a budget. */
SPW_API void spw_python_arrays_use(spw_pool *pool, const spw_options *options);

/* That pool of their own, or NULL if it has not been needed. */
SPW_API spw_pool *spw_python_arrays_pool(void);

/* Frees the arrays that were kept only for forked children that have since ended. */
SPW_API void spw_python_arrays_collect(void);

/* Memory that is safe to touch at any time, or NULL after logging the cause. May block. */
void *spw_array_alloc(size_t bytes);
/* 0 if `data` is not from spw_array_alloc. */
size_t spw_array_bytes(const void *data);
void spw_array_free(void *data);

/* ---- forks.c ---- */

/* A count that grows with each call and each fork. */
uint64_t spw_forks_now(void);
/* Whether a child that was forked between those two counts, or one of its own, is still running. */
bool spw_forks_alive(uint64_t after, uint64_t before);
/* Children are followed only while the sum of these is positive. */
void spw_forks_follow(int change);

/* ---- numpy.c ---- */

/* Takes NumPy's PyDataMem_Handler, and returns one that passes all but large arrays on to it. */
SPW_API const void *spw_python_numpy_handler(const void *inner);

#endif
