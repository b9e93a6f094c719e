/* Takes the CUDA path's place in a build without nvcc. */
#include "engine.h"

#include "fail.h"

engine *engine_open_cuda(spw_pool *pool, int device, uint32_t atoms) {
    (void)pool, (void)device, (void)atoms;
    complain("the pool is on a GPU, but this program was built without nvcc; use --backend host");
    return NULL;
}
