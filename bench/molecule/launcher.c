/* Tells from the environment, without starting MPI, whether this process is one of several. */
#include "ranks.h"

#include <stdlib.h>

uint32_t launcher_ranks(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size)
        size = getenv("PMI_SIZE"); /* MPICH and its kin, and srun --mpi=pmi2 */
    if (!size && getenv("PMIX_RANK"))
        size = getenv("SLURM_STEP_NUM_TASKS"); /* srun --mpi=pmix */
    long ranks = size ? strtol(size, NULL, 10) : 1;
    return ranks > 1 ? (uint32_t)ranks : 1;
}
