// Each block takes a run of a tile's pairs. Its threads take neighbouring pairs, so that their
// loads coalesce; that matters most when the tile is used in place, across PCIe.
#include <cuda_runtime.h>

#define PAIRS_ON_DEVICE
#include "kernel.h"

namespace {

constexpr uint32_t THREADS = 128;
constexpr uint32_t PAIRS_PER_BLOCK = 16 * THREADS;

__global__ void work_on_tile(pair_job job) {
    uint32_t first = blockIdx.x * PAIRS_PER_BLOCK;
    uint32_t end = job.pairs - first < PAIRS_PER_BLOCK ? job.pairs : first + PAIRS_PER_BLOCK;
    pairs_work(&job, first, end, threadIdx.x, THREADS);
}

} // namespace

cudaError_t kernel_launch(pair_job job, cudaStream_t stream) {
    void *arguments[] = {&job};
    dim3 blocks((job.pairs + PAIRS_PER_BLOCK - 1) / PAIRS_PER_BLOCK);
    return cudaLaunchKernel(work_on_tile, blocks, dim3(THREADS), arguments, 0, stream);
}
