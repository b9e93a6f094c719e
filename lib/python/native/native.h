/* What the Python package needs in C: code that runs without the GIL, and the options, whose layout
 * Python then need not know. Only the package calls it, so none of it is a promised interface. */
#ifndef SPW_PYTHON_NATIVE_H
#define SPW_PYTHON_NATIVE_H

#include <spillway/spillway.h>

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

#endif
