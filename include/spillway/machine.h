/* What this machine can do, and which back end a pool would get on it. */
#ifndef SPILLWAY_MACHINE_H
#define SPILLWAY_MACHINE_H

#include <spillway/spillway.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spw_machine_info {
    uint64_t struct_size;
    uint32_t cuda_built;     /* 1 if this build has the GPU back ends */
    uint32_t emulated;       /* 1 if the driver is the test emulator, so no figure is hardware's */
    uint32_t driver_version; /* 1000 * major + 10 * minor; 0 without a driver */
    uint32_t gpus;
    uint64_t ram_total_bytes;     /* the machine's, or the tightest container or process limit */
    uint64_t ram_available_bytes; /* of that, what could be had now */
    uint64_t ram_budget_bytes;    /* the `ram` setting, or its default */
    uint64_t max_mappings;        /* vm.max_map_count */
    uint64_t disk_free_bytes;
    uint64_t disk_budget_bytes; /* the `disk` setting, or its default; 0 without a disk tier */
    uint32_t direct_io;         /* 1 if the spill file bypasses the page cache */
    uint32_t backend_usable;    /* 0 if no pool could be made; `reason` says why */
    char backend[16];           /* the one named in the options, or the one that auto picks */
    char reason[256];
    char gpu_problem[256];  /* why `gpus` is 0, or "" */
    char disk_problem[256]; /* why no spill file could be made, or "" */
    char dir[4096];         /* where the spill file goes, or "" */
} spw_machine_info;

enum {
    SPW_GPU_MANAGED = 1,       /* has managed memory */
    SPW_GPU_OVERSUBSCRIBE = 2, /* pages it on demand, which the managed back end needs */
    SPW_GPU_VMM = 4,           /* has virtual memory management, which the vmm back end needs */
    SPW_GPU_HOST_VMM = 8,      /* can map host memory that way, so vmm can use pages in place */
    SPW_GPU_PAGEABLE = 16,     /* can reach ordinary host memory (HMM or ATS) */
    SPW_GPU_INTEGRATED = 32,   /* shares its memory with the CPU */
};

typedef struct spw_gpu_info {
    uint64_t struct_size;
    uint64_t total_bytes;
    uint64_t free_bytes;        /* for all processes, at the moment of asking */
    uint64_t granularity_bytes; /* the smallest page of the vmm back end; 0 without it */
    uint32_t features;          /* SPW_GPU_ bits */
    uint32_t compute_major;
    uint32_t compute_minor;
    uint32_t copy_engines;
    char name[128];
    char bus_id[32];    /* "0000:3b:00.0" */
    char locality[128]; /* "NUMA node 1, CPUs 16-31", or "unknown" */
} spw_gpu_info;

/* For both calls, set `struct_size` first; nothing is written beyond it. Neither touches managed
 * memory. In a child forked after CUDA was used, there are no GPUs. */

/* Describes the machine as a pool made with `options` (NULL, and the environment, as in
 * spw_pool_create) would find it. A missing GPU or disk is reported in `info`, and is no failure.
 * Loads the driver, but makes no context. */
SPW_API spw_status spw_get_machine_info(const spw_options *options, spw_machine_info *info);

/* Describes the GPU with the CUDA ordinal `device`. Holds its primary context for the length of the
 * call, and tries one page of host-backed memory, since attributes alone can mislead. */
SPW_API spw_status spw_get_gpu_info(uint32_t device, spw_gpu_info *info);

#ifdef __cplusplus
}
#endif
#endif
