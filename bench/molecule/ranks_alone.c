/* A job of one rank. Started as one of several, the program hands over to its MPI build. */
#include "ranks.h"

#include "fail.h"
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool ranks_start(const char **argv) {
    if (launcher_ranks() == 1)
        return true;
    char self[PATH_MAX] = "", with_mpi[PATH_MAX + sizeof "-mpi"];
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return FAIL("cannot find this program's MPI build: /proc/self/exe: %s", strerror(errno));
    snprintf(with_mpi, sizeof with_mpi, "%s-mpi", self);
    execv(with_mpi, (char **)argv);
    if (errno != ENOENT)
        return FAIL("cannot run %s: %s", with_mpi, strerror(errno));
    return FAIL("started as one of %u ranks, but built without MPI (there is no %s); install Open "
                "MPI and build again, or run it without mpirun",
                launcher_ranks(), with_mpi);
}

rank_place ranks_place(void) {
    return (rank_place){.ranks = 1, .local_ranks = 1};
}

int ranks_finish(int status) {
    return status;
}

void ranks_wait(void) {
}

void ranks_broadcast(void *data, size_t bytes) {
    (void)data, (void)bytes;
}

void ranks_sum(uint64_t *values, size_t count) {
    (void)values, (void)count;
}

void ranks_gather(const void *mine, size_t bytes, void *all) {
    memcpy(all, mine, bytes);
}
