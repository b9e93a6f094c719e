/* A stand-in libnvidia-ml.so.1 that lists this process alone. The emulator depends on it, so where
 * the emulator is loaded the real NVML cannot be. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NVML_SUCCESS = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7
};

typedef struct Process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
} Process;

bool (*emu_nvml_usage)(int device, uint64_t *bytes);

int nvmlInit_v2(void) {
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device) {
    if (strncmp(bus_id, "00ee:", 5) != 0)
        return NVML_NOT_FOUND;
    *device = (void *)(1 + strtoul(bus_id + 5, NULL, 16));
    return NVML_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, Process *processes) {
    uint64_t bytes;
    if (!emu_nvml_usage || !emu_nvml_usage((int)(uintptr_t)device - 1, &bytes))
        return NVML_NOT_SUPPORTED;
    unsigned room = *count;
    *count = 1;
    if (!room)
        return NVML_INSUFFICIENT_SIZE;
    processes[0] = (Process){.pid = (unsigned)getpid(), .bytes = bytes};
    return NVML_SUCCESS;
}
