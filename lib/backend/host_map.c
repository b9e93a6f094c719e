/* Switches the host back end's pages between frames and the spill file. */
#include "backend/host_map.h"

#include "backend/space.h"
#include "core/error.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE
};

static uint64_t bytes_of(const spw_host_map *map, uint32_t pages) {
    return pages * map->space->page_bytes;
}

static char *address_of(const spw_host_map *map, uint32_t page) {
    return map->space->base + bytes_of(map, page);
}

static spw_status refused(const char *what, int error) {
    return spw_fail(
        error == ENOMEM ? SPW_ERR_NO_MEMORY : SPW_ERR_IO, "cannot %s: %s%s", what, strerror(error),
        error == ENOMEM ? "; see vm.max_map_count and `ulimit -v`, or raise `page`" : "");
}

spw_status spw_host_map_init(spw_host_map *map, const spw_backend *space, spw_spill *spill,
                             int empty_prot) {
    *map = (spw_host_map){.space = space, .spill = spill, .empty_prot = empty_prot};
    map->on_file = calloc(space->page_limit, sizeof *map->on_file);
    if (!map->on_file)
        return spw_fail(SPW_ERR_NO_MEMORY, "no host memory for the pool's records");
    pthread_mutex_init(&map->lock, NULL);
    return SPW_OK;
}

void spw_host_map_destroy(spw_host_map *map) {
    if (map->on_file)
        pthread_mutex_destroy(&map->lock);
    free(map->on_file);
}

static spw_status switch_locked(spw_host_map *map, uint32_t first, uint32_t count, unsigned tier) {
    char *address = address_of(map, first);
    uint64_t bytes = bytes_of(map, count);
    void *mapped = tier == SPW_TIER_DISK
                       ? mmap(address, bytes, READ_WRITE, MAP_SHARED | MAP_FIXED, map->spill->fd,
                              (off_t)bytes_of(map, first))
                       : mmap(address, bytes, tier == SPW_TIER_RAM ? READ_WRITE : map->empty_prot,
                              ANONYMOUS | MAP_FIXED, -1, 0);
    if (mapped == MAP_FAILED)
        return refused("map a page", errno);
    if (tier == SPW_TIER_RAM)
        madvise(address, bytes, MADV_HUGEPAGE);
    memset(map->on_file + first, tier == SPW_TIER_DISK, count);
    if (tier == SPW_TIER_DISK && map->file_end < first + count)
        map->file_end = first + count;
    return SPW_OK;
}

spw_status spw_host_map_switch(spw_host_map *map, uint32_t first, uint32_t count, unsigned tier) {
    pthread_mutex_lock(&map->lock);
    spw_status status = switch_locked(map, first, count, tier);
    pthread_mutex_unlock(&map->lock);
    return status;
}

/* Not through libc: UCX, which many MPIs load, replaces mremap with one that loses the target
 * address. The madvise, which it does see, tells it to forget any registration of the old page. */
static bool move_frame(const spw_host_map *map, char *frame, uint32_t page) {
    uint64_t bytes = bytes_of(map, 1);
    if (map->on_file[page])
        madvise(address_of(map, page), bytes, MADV_DONTNEED);
    return syscall(SYS_mremap, frame, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                   address_of(map, page)) != -1;
}

spw_status spw_host_map_load(spw_host_map *map, uint32_t page, char *spare, bool read) {
    uint64_t bytes = bytes_of(map, 1);
    char *frame = spare ? spare : spw_map_aligned(bytes, READ_WRITE);
    if (!frame)
        return refused("make a frame", errno);
    if (!spare)
        madvise(frame, bytes, MADV_HUGEPAGE);
    spw_status status =
        read ? spw_spill_read(map->spill, frame, bytes_of(map, page), bytes) : SPW_OK;
    if (status == SPW_OK) {
        pthread_mutex_lock(&map->lock);
        if (!move_frame(map, frame, page))
            status = refused("move a frame into place", errno);
        else
            map->on_file[page] = false;
        pthread_mutex_unlock(&map->lock);
    }
    if (status != SPW_OK)
        spw_unmap(frame, bytes);
    return status;
}

/* Moves `*page` to the next page before `end` that is on the file; returns its run's length. */
static uint32_t next_file_run(const spw_host_map *map, uint32_t *page, uint32_t end) {
    if (end > map->file_end)
        end = map->file_end;
    while (*page < end && !map->on_file[*page])
        ++*page;
    uint32_t count = 0;
    while (*page + count < end && map->on_file[*page + count])
        count++;
    return count;
}

void spw_host_map_leave_file(spw_host_map *map, uint32_t first, uint32_t count) {
    pthread_mutex_lock(&map->lock);
    /* If this is refused the page stays on a hole in the file, which reads as well as nothing. */
    for (uint32_t page = first, run; (run = next_file_run(map, &page, first + count)); page += run)
        switch_locked(map, page, run, SPW_NO_TIER);
    pthread_mutex_unlock(&map->lock);
}

void spw_host_map_advise(spw_host_map *map, uint32_t first, uint32_t count, int advice) {
    pthread_mutex_lock(&map->lock);
    for (uint32_t page = first, run; (run = next_file_run(map, &page, first + count)); page += run)
        madvise(address_of(map, page), bytes_of(map, run), advice);
    pthread_mutex_unlock(&map->lock);
}

void spw_host_map_uncache(spw_host_map *map, uint32_t first, uint32_t count) {
    spw_host_map_advise(map, first, count, MADV_DONTNEED);
    spw_spill_uncache(map->spill, bytes_of(map, first), bytes_of(map, count));
}

uint32_t spw_host_map_file_end(spw_host_map *map) {
    pthread_mutex_lock(&map->lock);
    uint32_t end = map->file_end;
    pthread_mutex_unlock(&map->lock);
    return end;
}

void spw_host_map_make_private(spw_host_map *map) {
    for (uint32_t page = 0, run; (run = next_file_run(map, &page, map->file_end)); page += run) {
        char *address = address_of(map, page);
        if (mmap(address, bytes_of(map, run), READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                 map->spill->fd, (off_t)bytes_of(map, page)) == MAP_FAILED)
            mprotect(address, bytes_of(map, run), PROT_READ);
    }
}
