/* The elastic network: a spring between every two atoms that start out close, at rest there. */
#ifndef MOLECULE_NETWORK_H
#define MOLECULE_NETWORK_H

#include <stdbool.h>
#include <stdint.h>

#define SPRING_CUTOFF 5.0F /* angstroms */

typedef struct spring {
    uint32_t other;
    float length;
} spring;

/* Each spring is listed under both its atoms, so a thread can sum one atom's force by itself. */
typedef struct network {
    uint32_t *first; /* atom i has the springs from first[i] up to first[i + 1] */
    spring *spring;
    uint32_t most; /* on one atom */
} network;

/* `position` holds every x, then every y, then every z. Call network_free() after a failure too. */
bool network_build(network *springs, const float *position, uint32_t atoms);
void network_free(network *springs);

#endif
