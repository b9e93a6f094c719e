/* A whole run: makes the pool, steps the dynamics and sweeps the table. */
#ifndef MOLECULE_SIMULATE_H
#define MOLECULE_SIMULATE_H

#include "options.h"
#include "results.h"

/* Collective. `found` starts out zeroed. Call results_free() after a failure too. */
bool simulate(const structure *molecule, const options *settings, results *found);

#endif
