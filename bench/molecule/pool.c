/* The ranks on a machine differ in two settings: the GPU and the trace file. Nothing is done here
 * about RAM or disk, because Spillway sees the launcher and shares a default budget, or one from
 * the environment, among them. */
#include "pool.h"

#include "fail.h"
#include "ranks.h"
#include <limits.h>
#include <spillway/machine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The flag, or else the variable, or else the ranks on a machine take its visible GPUs in turn. */
static bool choose_device(spw_options *chosen, bool given) {
    const char *variable = getenv("SPILLWAY_DEVICE");
    if (given) {
        unsetenv("SPILLWAY_DEVICE"); /* which the pool would prefer to a device of 0 */
        return true;
    }
    if (variable && *variable) {
        spw_options_set(chosen, "device", variable); /* the pool reports a bad one */
        return true;
    }
    if (ranks_place().local_rank == 0)
        return true;
    spw_machine_info machine = {.struct_size = sizeof machine};
    if (!succeeded(spw_get_machine_info(chosen, &machine)))
        return false;
    chosen->device = machine.gpus ? ranks_place().local_rank % machine.gpus : 0;
    return true;
}

/* A trace is of one pool, so rank 3 records to FILE.3. */
static void number_trace(spw_options *chosen, char *path, size_t size) {
    const char *file = chosen->trace ? chosen->trace : getenv("SPILLWAY_TRACE");
    if (ranks_place().ranks == 1 || !file || !*file || !strcasecmp(file, "off"))
        return;
    snprintf(path, size, "%s.%u", file, ranks_place().rank);
    chosen->trace = path;
}

bool pool_open(const options *settings, spw_pool **pool, uint32_t *device) {
    spw_options chosen = settings->pool;
    char trace[2 * PATH_MAX];
    number_trace(&chosen, trace, sizeof trace);
    if (!choose_device(&chosen, settings->device_given))
        return false;
    *device = chosen.device;
    return succeeded(spw_pool_create(&chosen, pool));
}
