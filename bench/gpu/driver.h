/* The driver's virtual memory calls, which cudart does not offer, as the steps of a page's life. */
#ifndef SPW_BENCH_GPU_DRIVER_H
#define SPW_BENCH_GPU_DRIVER_H

#include "bench.h"

#include <cuda.h>

typedef enum vmm_step {
    VMM_RESERVE,
    VMM_CREATE,
    VMM_MAP,
    VMM_SET_ACCESS,
    VMM_UNMAP,
    VMM_RELEASE,
    VMM_ADDRESS_FREE,
    VMM_STEPS
} vmm_step;

typedef struct vmm_page {
    int device;
    CUmemAllocationProp backing; /* the device, at first */
    size_t bytes;
    size_t reserved_bytes; /* one page, at first */
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
} vmm_page;

/* A page before its first step. The device must have been selected. */
vmm_page vmm_new_page(const bench_setup *setup);

/* Has the page backed by the host memory nearest to its device. */
void vmm_back_with_host(vmm_page *page);

const char *vmm_step_name(vmm_step step);
CUresult vmm_take_step(vmm_page *page, vmm_step step);

/* Takes the steps from `first` to just before `end`, or fails the job. */
void vmm_take_steps(vmm_page *page, vmm_step first, vmm_step end);

/* Takes the calling thread out of reach of other threads' captures. */
void relax_capture_mode(void);

#endif
