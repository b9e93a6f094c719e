/* What a run finds, and the two ways to print it. */
#ifndef MOLECULE_RESULTS_H
#define MOLECULE_RESULTS_H

#include "structure.h"
#include <spillway/spillway.h>

typedef struct pass_record {
    const char *kind; /* "start", "update" or "read" */
    double seconds;   /* with the dynamics before it */
    double stall_seconds;
    uint64_t bytes_in, bytes_out; /* of the fast tier */
    uint64_t disk_bytes_read, disk_bytes_written;
} pass_record;

typedef struct results {
    char engine[128];
    char backend[32], policy[64]; /* what `stats` points to, since it outlives the pool */
    uint32_t steps;
    uint64_t pairs, table_bytes, tile_bytes;
    uint64_t contacts;
    double distance_sum;
    uint64_t checksum;
    double *flexibility; /* for each residue */
    uint32_t passes;
    pass_record *pass;
    double seconds; /* of all passes */
    spw_stats stats;
} results;

/* With `found` NULL, these describe the structure alone. */
bool print_text(const structure *molecule, const results *found);
bool print_json(const structure *molecule, const results *found);

typedef struct size_text {
    char text[16];
} size_text;

/* "16.5 GiB" */
size_text format_size(uint64_t bytes);

#endif
