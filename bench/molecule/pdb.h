/* Checks PDB text before gemmi reads it. gemmi takes a coordinate that is not a number for zero,
 * does not notice a cut between lines, and rejects files for faults in records that we never use.
 */
#ifndef MOLECULE_PDB_H
#define MOLECULE_PDB_H

#include <stdbool.h>

/* Rewrites `text`, which may grow by one byte, to hold only the first model's atom records,
 * numbered in order. `path` is for messages. */
bool pdb_select_atoms(char *text, const char *path);

#endif
