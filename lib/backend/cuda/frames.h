/* The frames of the vmm back end. Creating a handle costs more than copying its page, so a frame
 * that a page gives up is kept for the next one, as long as the tier's limit allows.
 *
 * All calls are thread-safe, and but for spw_frames_keep() and spw_frames_bytes() need the context.
 */
#ifndef SPW_BACKEND_CUDA_FRAMES_H
#define SPW_BACKEND_CUDA_FRAMES_H

#include "backend/cuda/gpu.h"

typedef struct spw_frame {
    struct spw_frame *next;
    CUmemGenericAllocationHandle handle; /* none for RAM that cannot be mapped */
    char *view;                          /* RAM: a lasting address for copies and for the CPU */
    bool pinned;                         /* of a view that is ordinary memory */
} spw_frame;

typedef struct spw_shelf {
    spw_frame *spare;
    uint64_t limit;
} spw_shelf;

typedef struct spw_frames {
    spw_gpu *gpu;
    CUmemLocation host;   /* of type 0 if host memory cannot be mapped */
    pthread_mutex_t lock; /* guards `shelves`; nothing is taken or called under it */
    /* Like the GPU's `vram_lock`: a frame that is on its way out is gone before the next is made.
     */
    pthread_mutex_t ram_lock;
    _Atomic uint64_t ram_frames; /* spare ones included */
    spw_shelf shelves[2];        /* VRAM and RAM */

    /* Under `vram_lock`. */
    uint64_t takes, most_vram_frames;
    bool squeezed;
} spw_frames;

/* The size that every handle is a multiple of. */
spw_status spw_frame_granularity(CUdevice device, uint64_t *bytes);

/* A kind of host memory that can back a reservation, found by trying one granule: attributes say
 * yes in containers where it fails. Its type is 0 if there is none, and the error text says why. */
CUmemLocation spw_frame_find_host(CUdevice device, uint64_t granule_bytes);

void spw_frames_init(spw_frames *frames, spw_gpu *gpu);
/* Once every frame has been given back. */
void spw_frames_destroy(spw_frames *frames);

spw_status spw_frames_take(spw_frames *frames, spw_tier tier, spw_frame **frame);
/* Takes back an unmapped frame. */
void spw_frames_give(spw_frames *frames, spw_tier tier, spw_frame *frame);
/* The same, but only if that needs no driver call. */
bool spw_frames_keep(spw_frames *frames, spw_tier tier, spw_frame *frame);

void spw_frames_set_limit(spw_frames *frames, spw_tier tier, uint64_t limit);
void spw_frames_free_spares(spw_frames *frames, spw_tier tier);
/* All that the tier holds: spare frames and device blocks too. */
uint64_t spw_frames_bytes(const spw_frames *frames, spw_tier tier);

/* Allocates a device block, giving up spare frames for it. */
spw_status spw_frames_place(spw_frames *frames, uint64_t count, char **address);

#endif
