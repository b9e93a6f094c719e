/* All that the program needs of MPI. ranks_mpi.c is the real thing, in spillway-molecule-mpi.
 * ranks_alone.c is a job of one rank, so that spillway-molecule itself needs no MPI library.
 *
 * The calls from ranks_wait() down are collective. None can fail: a rank in trouble says why and
 * calls ranks_finish(), which ends the others wherever they are. */
#ifndef MOLECULE_RANKS_H
#define MOLECULE_RANKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rank_place {
    uint32_t rank, ranks;
    uint32_t local_rank, local_ranks; /* among those on this machine */
} rank_place;

/* Comes first in main(). Call ranks_finish() after a failure too. */
bool ranks_start(const char **argv);
rank_place ranks_place(void);

/* Returns `status`, for main() to return. If that is not 0, every rank ends at once. */
int ranks_finish(int status);

/* Returns when every rank has called it. */
void ranks_wait(void);

/* Copies rank 0's bytes to the others. */
void ranks_broadcast(void *data, size_t bytes);

/* Replaces each value with its sum over the ranks, modulo 2^64. */
void ranks_sum(uint64_t *values, size_t count);

/* Puts every rank's `bytes` into rank 0's `all`, in order. */
void ranks_gather(const void *mine, size_t bytes, void *all);

/* launcher.c: how many ranks mpirun or srun says that it has started; 1 without either. */
uint32_t launcher_ranks(void);

#endif
