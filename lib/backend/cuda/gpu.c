/* Opening and closing a CUDA back end, and its threads. */
#include "backend/cuda/gpu.h"

#include "backend/ram_limits.h"
#include "backend/share/identity.h"
#include "core/config.h"

#define MIB (UINT64_C(1) << 20)

enum {
    /* While one mover's copy runs, the next has its own queued and a third is remapping, so the
     * copy engine never waits for a thread to wake. */
    LINK_MOVERS = 3,
    MOVE_DEPTH = 8,
};

/* Staging takes at most an eighth of a RAM budget of 16 MiB or more. */
static void size_staging(spw_gpu *gpu) {
    uint64_t ram = gpu->spill.budget_bytes ? gpu->backend.budget_bytes[SPW_TIER_RAM] : 0;
    gpu->chunk_bytes = ram >= 32 * MIB ? 2 * MIB : MIB;
    gpu->disk_movers = ram >= 256 * MIB ? 4 : (ram >= 64 * MIB ? 2 : 1);
    if (gpu->spill.budget_bytes)
        gpu->backend.staging_bytes = gpu->chunk_bytes * gpu->disk_movers * 2;
}

static void set_host_budgets(spw_gpu *gpu) {
    spw_backend *backend = &gpu->backend;
    spw_ram_limits ram = spw_read_ram_limits("");
    /* An integrated GPU's two tiers are the same memory. */
    if (gpu->site.integrated)
        ram.default_bytes /= 2;
    spw_site_init(&gpu->site, gpu->config, &gpu->spill, ram.most_default_bytes);
    backend->machine_bytes[SPW_TIER_RAM] = ram.total_bytes;
    backend->budget_bytes[SPW_TIER_RAM] =
        spw_size_bytes(gpu->config->ram, ram.total_bytes, ram.default_bytes);
    backend->machine_bytes[SPW_TIER_DISK] = gpu->spill.free_bytes;
    backend->budget_bytes[SPW_TIER_DISK] = gpu->spill.budget_bytes;
    size_staging(gpu);
}

/* Ordinals depend on CUDA_VISIBLE_DEVICES, and the instances of a MIG card share a bus ID. */
static spw_status identify(spw_gpu *gpu) {
    CUuuid uuid;
    uint32_t features;
    SPW_CU_TRY(SPW_CU(DeviceGet, &gpu->device, (int)gpu->config->device));
    SPW_CU_TRY(SPW_CU(DeviceGetPCIBusId, gpu->bus_id, sizeof gpu->bus_id, gpu->device));
    SPW_CU_TRY(SPW_CU(DeviceGetUuid, &uuid, gpu->device));
    SPW_CU_TRY(spw_cu_features(gpu->device, &features));
    gpu->reach[gpu->reach_count++] = gpu->device;
    gpu->site.card = spw_hash(0, &uuid, sizeof uuid);
    gpu->site.bus_id = gpu->bus_id;
    gpu->site.integrated = features & SPW_GPU_INTEGRATED;
    gpu->site.look = spw_card_look;
    gpu->backend.site = &gpu->site;
    return SPW_OK;
}

spw_status spw_gpu_open(spw_gpu *gpu, const spw_options *config, spw_pool *pool,
                        spw_monitor *monitor, spw_cu_scope *scope) {
    *scope = (spw_cu_scope){0};
    gpu->config = config;
    gpu->pool = pool;
    gpu->monitor = monitor;
    gpu->spill.fd = gpu->spill.direct_fd = -1;
    gpu->backend.fast_tier = SPW_TIER_VRAM;
    gpu->backend.move_depth = MOVE_DEPTH;
    pthread_mutex_init(&gpu->vram_lock, NULL);
    for (unsigned lane = 0; lane < SPW_LANES; lane++)
        for (unsigned i = 0; i < SPW_MAX_MOVERS; i++)
            pthread_mutex_init(&gpu->movers[lane][i].staging_lock, NULL);

    SPW_CU_TRY(spw_spill_open(config, &gpu->spill));
    SPW_CU_TRY(identify(gpu));
    CUcontext context;
    SPW_CU_TRY(SPW_CU(DevicePrimaryCtxRetain, &context, gpu->device));
    gpu->context = context;
    SPW_CU_TRY(spw_cu_enter(context, scope));
    gpu->topology = spw_topology_open(gpu->bus_id);
    set_host_budgets(gpu);
    return spw_card_open(gpu, !gpu->backend.placed_runs);
}

static spw_status run_move(void *context, spw_move *move, unsigned lane, unsigned index) {
    spw_gpu *gpu = context;
    spw_mover *mover = &gpu->movers[lane][index];
    spw_cu_scope scope;
    SPW_CU_TRY(spw_cu_enter(gpu->context, &scope));
    spw_status status = spw_mover_prepare(mover);
    if (status == SPW_OK)
        status = gpu->carry_out(gpu, mover, move);
    spw_cu_leave(&scope);
    return status;
}

spw_status spw_gpu_start(spw_gpu *gpu) {
    spw_keeper_setup setup = {
        .pool = gpu->pool,
        .monitor = gpu->monitor,
        .topology = gpu->topology,
        .context = gpu,
        .run = run_move,
        .movers = {[SPW_LANE_IN] = LINK_MOVERS,
                   [SPW_LANE_OUT] = LINK_MOVERS,
                   [SPW_LANE_READ] = gpu->disk_movers,
                   [SPW_LANE_WRITE] = gpu->disk_movers},
    };
    return spw_keeper_start(&setup, &gpu->keeper);
}

static spw_lane lane_for(const spw_move *move) {
    if (move->from == SPW_TIER_DISK)
        return SPW_LANE_READ;
    for (uint32_t i = 0; i < (move->whole ? move->whole : 1); i++)
        if (move[i].to == SPW_TIER_DISK && move[i].from != SPW_NO_TIER)
            return SPW_LANE_WRITE;
    return !move->whole && move->to == SPW_TIER_VRAM ? SPW_LANE_IN : SPW_LANE_OUT;
}

void spw_gpu_queue(spw_gpu *gpu, spw_move *move) {
    spw_keeper_submit(gpu->keeper, lane_for(move), move);
}

void spw_gpu_wait(spw_backend *self, uint64_t deadline_ns, bool fences) {
    spw_keeper_wait(((spw_gpu *)self)->keeper, deadline_ns, fences);
}

spw_status spw_gpu_reserve_slots(spw_backend *self, uint32_t first, uint32_t count) {
    spw_spill *spill = &((spw_gpu *)self)->spill;
    return spw_spill_reserve(spill, first * self->page_bytes, count * self->page_bytes);
}

void spw_gpu_release_slots(spw_backend *self, uint32_t first, uint32_t count) {
    spw_spill *spill = &((spw_gpu *)self)->spill;
    spw_spill_release(spill, first * self->page_bytes, count * self->page_bytes);
}

void spw_gpu_usage(spw_backend *self, spw_backend_usage *usage) {
    spw_gpu *gpu = (spw_gpu *)self;
    spw_cu_scope scope;
    *usage = (spw_backend_usage){.extra_bytes[SPW_TIER_RAM] = gpu->staged_bytes};
    bool entered = spw_cu_enter(gpu->context, &scope) == SPW_OK;
    pthread_mutex_lock(&gpu->vram_lock);
    usage->vram_overhead_bytes = entered ? spw_card_overhead(gpu) : gpu->card.overhead_bytes;
    pthread_mutex_unlock(&gpu->vram_lock);
    spw_cu_leave(&scope);
}

void spw_gpu_shrink(spw_backend *self) {
    spw_gpu *gpu = (spw_gpu *)self;
    spw_cu_scope scope;
    spw_monitor_unlock(gpu->monitor);
    if (spw_cu_enter(gpu->context, &scope) == SPW_OK) {
        if (gpu->free_spares)
            gpu->free_spares(gpu);
        spw_gpu_free_staging(gpu);
        spw_cu_leave(&scope);
    }
    spw_monitor_lock(gpu->monitor);
}

spw_status spw_gpu_allow_peer(spw_backend *self, uint32_t ordinal) {
    spw_gpu *gpu = (spw_gpu *)self;
    int count = 0, able = 0;
    CUdevice peer;
    SPW_CU_TRY(SPW_CU(DeviceGetCount, &count));
    if (ordinal >= (uint32_t)count)
        return spw_fail(SPW_ERR_INVALID, "there is no GPU %u; the last is %d", ordinal, count - 1);
    SPW_CU_TRY(SPW_CU(DeviceGet, &peer, (int)ordinal));
    for (unsigned i = 0; i < gpu->reach_count; i++)
        if (gpu->reach[i] == peer)
            return SPW_OK;
    SPW_CU_TRY(SPW_CU(DeviceCanAccessPeer, &able, peer, gpu->device));
    if (!able || gpu->reach_count > SPW_MOST_PEERS)
        return spw_fail(SPW_ERR_UNSUPPORTED, "GPU %u cannot reach the memory of GPU %u", ordinal,
                        gpu->config->device);
    spw_cu_scope scope;
    SPW_CU_TRY(spw_cu_enter(gpu->context, &scope));
    spw_status status = gpu->add_peer(gpu, peer);
    spw_cu_leave(&scope);
    return status;
}

/* The codes in the 700s, and an ECC error, mean that the context is dead and runs nothing more. */
static spw_status await_device(void) {
    CUresult result = spw_cu.CtxSynchronize();
    bool dead =
        result / 100 == CUDA_ERROR_ILLEGAL_ADDRESS / 100 || result == CUDA_ERROR_ECC_UNCORRECTABLE;
    return dead ? SPW_OK : spw_cu_status(result, "CtxSynchronize");
}

void spw_gpu_stop(spw_gpu *gpu, spw_cu_scope *scope) {
    *scope = (spw_cu_scope){0};
    spw_keeper_stop(gpu->keeper);
    if (!gpu->context)
        return;
    spw_status status = spw_cu_enter(gpu->context, scope);
    /* Plain blocks may be in use on streams that the pool has never heard of. A pool that failed to
     * open has none, and must not disturb a capture. */
    if (!gpu->keeper)
        return;
    gpu->stranded = status != SPW_OK || await_device() != SPW_OK;
    CUcontext current;
    if (gpu->stranded && spw_cu.CtxGetCurrent(&current) != CUDA_ERROR_DEINITIALIZED)
        spw_log(gpu->config, SPW_LOG_WARN,
                "the pool's memory stays allocated, since work may still be using it: %s",
                spw_last_error());
}

void spw_gpu_close(spw_gpu *gpu, spw_cu_scope *scope) {
    spw_run_free_all(gpu);
    if (!gpu->stranded)
        spw_gpu_free_staging(gpu);
    spw_gpu_destroy_events(gpu);
    for (unsigned lane = 0; lane < SPW_LANES; lane++)
        for (unsigned i = 0; i < SPW_MAX_MOVERS; i++) {
            spw_mover *mover = &gpu->movers[lane][i];
            if (mover->done)
                spw_cu.EventDestroy(mover->done);
            if (mover->stream)
                spw_cu.StreamDestroy(mover->stream);
            pthread_mutex_destroy(&mover->staging_lock);
        }
    spw_cu_leave(scope);
    if (gpu->context)
        spw_cu.DevicePrimaryCtxRelease(gpu->device);
    spw_card_close(gpu);
    spw_topology_close(gpu->topology);
    spw_spill_close(&gpu->spill);
    pthread_mutex_destroy(&gpu->vram_lock);
}
