/* Options on behalf of Python, which fills them by name with spw_options_set. */
#include "native.h"

#include <stdlib.h>

spw_options *spw_python_options(void) {
    spw_options *options = malloc(sizeof *options);
    if (options)
        *options = (spw_options){.struct_size = sizeof *options, .log_fn = spw_python_log};
    return options;
}

spw_status spw_python_host_pool(const spw_options *options, spw_pool **pool) {
    spw_options host = *options;
    host.backend = "host";
    host.trace = "off";
    /* As in the TensorFlow adapter, so that one budget covers the process. */
    const char *group = secure_getenv("SPILLWAY_GROUP");
    if (!host.group && !(group && *group))
        host.group = "job";
    return spw_pool_create(&host, pool);
}
