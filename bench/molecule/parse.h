/* The two parsers, which are gemmi's. Each adds the first model's atoms in file order, with the
 * first of each atom's alternate locations. `path` is for messages. */
#ifndef MOLECULE_PARSE_H
#define MOLECULE_PARSE_H

#include "structure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `text` holds checked atom records alone, with rising serial numbers: see pdb_select_atoms(). */
bool parse_pdb(structure *molecule, const char *text, const char *path);
bool parse_mmcif(structure *molecule, const char *text, const char *path);

#ifdef __cplusplus
}
#endif
#endif
