/* The CUDA path. The positions and the sums are small and every kernel uses them, so they are plain
 * blocks: like cudaMalloc's, they need no lease. */
#include "engine.h"

#include "fail.h"
#include "kernel.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct cuda_engine {
    engine base;
    spw_pool *pool;
    uint32_t atoms;
    void *position, *totals, *atom_variance;
} cuda_engine;

static bool cuda_succeeded(cudaError_t error, const char *action) {
    return error == cudaSuccess || FAIL("CUDA could not %s: %s", action, cudaGetErrorString(error));
}

static bool begin(engine *base, const float *position) {
    cuda_engine *self = (cuda_engine *)base;
    return succeeded(spw_copy(self->pool, self->position, position,
                              3 * sizeof *position * self->atoms, base->stream));
}

static bool run(engine *base, pair_job job) {
    const cuda_engine *self = (cuda_engine *)base;
    job.position = self->position;
    job.totals = self->totals;
    job.atom_variance = self->atom_variance;
    return cuda_succeeded(kernel_launch(job, base->stream), "launch the kernel");
}

static bool finish(engine *base) {
    return cuda_succeeded(cudaStreamSynchronize(base->stream), "finish the pass");
}

static bool collect(engine *base, pair_totals *totals, uint64_t *atom_variance) {
    const cuda_engine *self = (cuda_engine *)base;
    return succeeded(spw_copy(self->pool, totals, self->totals, sizeof *totals, base->stream)) &&
           succeeded(spw_copy(self->pool, atom_variance, self->atom_variance,
                              self->atoms * sizeof *atom_variance, base->stream));
}

static void destroy(engine *base) {
    cuda_engine *self = (cuda_engine *)base;
    spw_free(self->pool, self->position, base->stream);
    spw_free(self->pool, self->totals, base->stream);
    spw_free(self->pool, self->atom_variance, base->stream);
    if (base->stream) {
        cudaStreamSynchronize(base->stream);
        cudaStreamDestroy(base->stream);
    }
    free(self);
}

static bool open_stream(engine *base, int device) {
    struct cudaDeviceProp properties;
    cudaStream_t stream = NULL;
    if (!cuda_succeeded(cudaSetDevice(device), "use the GPU") ||
        !cuda_succeeded(cudaGetDeviceProperties(&properties, device), "describe the GPU") ||
        !cuda_succeeded(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream"))
        return false;
    base->stream = stream;
    snprintf(base->name, sizeof base->name, "CUDA, %.100s", properties.name);
    return true;
}

static bool allocate_zeroed(cuda_engine *self, uint64_t bytes, void **block) {
    return succeeded(spw_alloc(self->pool, bytes, 0, self->base.stream, block)) &&
           succeeded(spw_fill(self->pool, *block, 0, bytes, self->base.stream));
}

engine *engine_open_cuda(spw_pool *pool, int device, uint32_t atoms) {
    cuda_engine *self = malloc(sizeof *self);
    if (!self) {
        complain("out of memory");
        return NULL;
    }
    *self = (cuda_engine){
        .base = {"", NULL, begin, run, finish, collect, destroy},
        .pool = pool,
        .atoms = atoms,
    };
    if (open_stream(&self->base, device) &&
        allocate_zeroed(self, 3 * sizeof(float) * atoms, &self->position) &&
        allocate_zeroed(self, sizeof(pair_totals), &self->totals) &&
        allocate_zeroed(self, sizeof(uint64_t) * atoms, &self->atom_variance))
        return &self->base;
    destroy(&self->base);
    return NULL;
}
