/* Makes this rank's pool. */
#ifndef MOLECULE_POOL_H
#define MOLECULE_POOL_H

#include "options.h"

/* `device` receives the pool's GPU, on which the kernels must run too. */
bool pool_open(const options *settings, spw_pool **pool, uint32_t *device);

#endif
