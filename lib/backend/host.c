/* The host back end's table. Copies go to mover threads, one lane each way; a move that only
 * changes a mapping is quicker done at once. */
#include "backend/host.h"

#include "backend/guard.h"
#include "backend/host_spares.h"
#include "backend/host_trim.h"
#include "backend/keeper.h"
#include "backend/ram_limits.h"
#include "backend/share/watch.h"
#include "backend/space.h"
#include "core/config.h"
#include "core/error.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LANE_IN,
    LANE_OUT
};

typedef struct host {
    spw_backend backend;
    spw_pool *pool;
    spw_monitor *monitor;
    spw_spill spill;
    spw_site site;
    spw_host_map map;
    spw_spares spares;
    spw_trimmer trimmer;
    spw_keeper *keeper;
    uint64_t ram_pages;
} host;

static host *host_of(spw_backend *backend) {
    return (host *)backend;
}

/* The trimmer's `spare_frames` is the part of the budget that has no frame, in use or kept. */
static spw_status bring_in(host *self, const spw_move *move) {
    char *kept = spw_spares_take(&self->spares);
    bool read = move->from == SPW_TIER_DISK;
    spw_status status = kept || read ? spw_host_map_load(&self->map, move->page, kept, read)
                                     : spw_host_map_switch(&self->map, move->page, 1, move->map);
    self->trimmer.spare_frames += (kept != NULL) - (status == SPW_OK);
    return status;
}

static spw_status carry_out(host *self, const spw_move *move) {
    if (move->gain)
        return bring_in(self, move);
    uint64_t bytes = self->backend.page_bytes;
    spw_status status = SPW_OK;
    if (move->from == SPW_TIER_DISK)
        status = spw_host_map_load(&self->map, move->page, NULL, true);
    else if (move->from == SPW_TIER_RAM)
        status = spw_spill_write(&self->spill, move->address, move->page * bytes, bytes);
    /* Taking a live page's frame away would show its readers zeros. */
    if (move->drop && move->empty && self->trimmer.spare_frames >= 0 &&
        spw_spares_keep(&self->spares, move->address, bytes))
        self->trimmer.spare_frames--;
    if (status == SPW_OK && move->from != SPW_TIER_DISK && move->map != move->mapped)
        status = spw_host_map_switch(&self->map, move->page, 1, move->map);
    if (status == SPW_OK)
        self->trimmer.spare_frames += move->drop != 0;
    return status;
}

static void free_spares(host *self) {
    self->trimmer.spare_frames += spw_spares_free(&self->spares, self->backend.page_bytes);
}

/* Without the monitor. Stops the pool if the spill file has lost bytes. */
static bool vouch_for_file(void *context) {
    host *self = context;
    spw_status status = spw_spill_intact(&self->spill);
    if (status != SPW_OK)
        spw_latch_unlocked(self->pool, self->monitor, status);
    return status == SPW_OK;
}

static spw_status run(void *context, spw_move *move, unsigned lane, unsigned mover) {
    (void)lane, (void)mover;
    spw_status status = carry_out(context, move);
    vouch_for_file(context);
    return status;
}

static bool submit(spw_backend *backend, spw_move *move) {
    host *self = host_of(backend);
    if (move->map == SPW_TIER_DISK)
        spw_trimmer_watch(&self->trimmer, false);
    /* If this fails, a mover tries again and reports. */
    if (move->from == SPW_NO_TIER && carry_out(self, move) == SPW_OK)
        return true;
    spw_keeper_submit(self->keeper, move->gain ? LANE_IN : LANE_OUT, move);
    return false;
}

static void wait_for_move(spw_backend *backend, uint64_t deadline_ns, bool fences) {
    spw_keeper_wait(host_of(backend)->keeper, deadline_ns, fences);
}

static spw_status reserve_slots(spw_backend *backend, uint32_t first, uint32_t count) {
    return spw_spill_reserve(&host_of(backend)->spill, first * backend->page_bytes,
                             count * backend->page_bytes);
}

static void release_slots(spw_backend *backend, uint32_t first, uint32_t count) {
    host *self = host_of(backend);
    spw_host_map_leave_file(&self->map, first, count);
    spw_spill_release(&self->spill, first * backend->page_bytes, count * backend->page_bytes);
}

static spw_status copy(spw_backend *backend, void *to, const void *from, uint64_t bytes,
                       spw_stream stream, bool finish) {
    (void)backend, (void)stream, (void)finish;
    memcpy(to, from, bytes);
    return SPW_OK;
}

static spw_status fill(spw_backend *backend, void *to, uint8_t value, uint64_t bytes,
                       spw_stream stream) {
    (void)backend, (void)stream;
    memset(to, value, bytes);
    return SPW_OK;
}

static void set_limit(spw_backend *backend, spw_tier tier, uint64_t pages) {
    host *self = host_of(backend);
    if (tier == SPW_TIER_RAM) {
        self->trimmer.spare_frames += (int64_t)pages - (int64_t)self->ram_pages;
        self->ram_pages = pages;
        if (self->trimmer.spare_frames < 0)
            free_spares(self);
    }
}

static void shrink(spw_backend *backend) {
    host *self = host_of(backend);
    free_spares(self);
    spw_monitor_unlock(self->monitor);
    spw_trimmer_drop_all(&self->trimmer);
    vouch_for_file(self);
    spw_monitor_lock(self->monitor);
}

static uint64_t spare_bytes(spw_backend *backend) {
    return spw_spares_count(&host_of(backend)->spares) * backend->page_bytes;
}

static void usage(spw_backend *backend, spw_backend_usage *used) {
    used->extra_bytes[SPW_TIER_RAM] =
        spw_spill_cached(&host_of(backend)->spill) + spare_bytes(backend);
}

static void protect(spw_backend *backend, uint32_t page, bool open) {
    /* A page that stays open only goes unguarded; one that stays closed would crash its user. */
    int prot = open ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (mprotect(backend->base + page * backend->page_bytes, backend->page_bytes, prot) && open)
        spw_core_latch(host_of(backend)->pool,
                       spw_fail(SPW_ERR_NO_MEMORY, "guard: cannot open a page: %m; see "
                                                   "vm.max_map_count, or set guard=off"));
}

static void in_place(spw_backend *backend, uint32_t page) {
    (void)page;
    host_of(backend)->spill.exposed = true;
    free_spares(host_of(backend)); /* the page cache can use their room */
    spw_trimmer_watch(&host_of(backend)->trimmer, true);
}

static void before_fork(spw_backend *backend) {
    pthread_mutex_lock(&host_of(backend)->map.lock);
}

static void after_fork(spw_backend *backend, bool child) {
    host *self = host_of(backend);
    if (child)
        spw_host_map_make_private(&self->map);
    pthread_mutex_unlock(&self->map.lock);
}

static void destroy(spw_backend *backend) {
    host *self = host_of(backend);
    spw_keeper_stop(self->keeper);
    spw_trimmer_destroy(&self->trimmer);
    free_spares(self);
    spw_guard_forget(backend);
    spw_host_map_destroy(&self->map);
    spw_space_release(backend);
    spw_spill_close(&self->spill);
    free(self);
}

static const spw_backend_ops host_ops = {
    .destroy = destroy,
    .submit = submit,
    .wait = wait_for_move,
    .now = spw_keeper_now,
    .reserve_slots = reserve_slots,
    .release_slots = release_slots,
    .copy = copy,
    .fill = fill,
    .set_limit = set_limit,
    .shrink = shrink,
    .usage = usage,
    .protect = protect,
    .in_place = in_place,
    .before_fork = before_fork,
    .after_fork = after_fork,
};

/* Each frame can cost two mappings, its own and the one that it splits. Half of the process's
 * allowance is left to the program. */
static uint64_t default_page_bytes(uint64_t ram_bytes, const spw_ram_limits *limits) {
    uint64_t page_bytes = SPW_HUGE_PAGE;
    if (ram_bytes > limits->total_bytes)
        ram_bytes = limits->total_bytes;
    while (ram_bytes / page_bytes > limits->max_mappings / 4 && page_bytes < UINT64_C(1) << 30)
        page_bytes *= 2;
    return page_bytes;
}

/* Moves in flight each way, and so movers. A disk that answers in batches, as virtual ones do,
 * paged at 0.6 of the rate with 16 MiB in flight that it reached with 64. */
static uint32_t move_depth(uint64_t page_bytes) {
    return (uint32_t)spw_min(spw_max((UINT64_C(64) << 20) / page_bytes, 8), SPW_MAX_MOVERS);
}

static spw_status start(host *self, const spw_options *config) {
    spw_ram_limits limits = spw_read_ram_limits("");
    uint64_t ram_bytes = spw_size_bytes(config->ram, limits.total_bytes, limits.default_bytes);
    spw_backend *backend = &self->backend;
    *backend = (spw_backend){
        .ops = &host_ops,
        .name = "host",
        .page_bytes = spw_size_bytes(config->page, 0, default_page_bytes(ram_bytes, &limits)),
        .budget_bytes = {0, ram_bytes, self->spill.budget_bytes},
        .machine_bytes = {0, limits.total_bytes, self->spill.free_bytes},
        .fast_tier = SPW_TIER_RAM,
        .place_tier = SPW_TIER_DISK,
        .maps_on_evict = true,
        .site = &self->site,
    };
    backend->move_depth = move_depth(backend->page_bytes);
    self->site.spare_bytes = spare_bytes;
    spw_site_init(
        &self->site, config, &self->spill,
        spw_min(limits.most_default_bytes, limits.max_mappings / 4 * backend->page_bytes));
    /* A page that was never written can be read without a lease, like any other. */
    int empty_prot = config->guard == SPW_ON ? PROT_NONE : PROT_READ;
    spw_status status = spw_space_reserve(backend, empty_prot);
    if (status == SPW_OK)
        status = spw_host_map_init(&self->map, backend, &self->spill, empty_prot);
    if (status == SPW_OK && config->guard == SPW_ON)
        status = spw_guard_watch(self->pool, backend);
    if (status != SPW_OK)
        return status;
    return spw_keeper_start(
        &(spw_keeper_setup){.pool = self->pool,
                            .monitor = self->monitor,
                            .context = self,
                            .run = run,
                            .movers = {backend->move_depth, backend->move_depth}},
        &self->keeper);
}

spw_status spw_host_open(const spw_options *config, spw_pool *pool, spw_monitor *monitor,
                         void *argument, spw_backend **opened) {
    (void)argument;
    host *self = calloc(1, sizeof *self);
    if (!self)
        return spw_fail_records();
    spw_status status = spw_spill_open(config, &self->spill);
    if (status != SPW_OK) {
        free(self);
        return status;
    }
    self->pool = pool;
    self->monitor = monitor;
    spw_trimmer_init(&self->trimmer, &self->map, vouch_for_file, self);
    status = start(self, config);
    if (status != SPW_OK) {
        destroy(&self->backend);
        return status;
    }
    *opened = &self->backend;
    return SPW_OK;
}
