/* The CUDA kernel, for callers in C. */
#ifndef MOLECULE_KERNEL_H
#define MOLECULE_KERNEL_H

#include "pairs.h"
#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t kernel_launch(pair_job job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
