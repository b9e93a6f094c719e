#ifndef SPW_TESTS_STANDINS_NCCL_H
#define SPW_TESTS_STANDINS_NCCL_H

#include <stdint.h>

/* The collectives that have been queued, counted once for each rank. */
extern _Atomic uint64_t nccl_calls;

#endif
