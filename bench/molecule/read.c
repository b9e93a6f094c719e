/* Reads a structure file. The format is told from the contents, never from the name. */
#include "parse.h"
#include "pdb.h"
#include "structure.h"
#include "text.h"
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static bool is_mmcif(const char *text) {
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\n");
        if (!strncasecmp(line, "data_", 5) || !strncasecmp(line, "_atom_site.", 11))
            return true;
    }
    return false;
}

bool structure_read(structure *molecule, const char *path) {
    char *text = text_load(path);
    if (!text)
        return false;
    bool parsed = is_mmcif(text) ? parse_mmcif(molecule, text, path)
                                 : pdb_select_atoms(text, path) && parse_pdb(molecule, text, path);
    free(text);
#ifdef __GLIBC__
    malloc_trim(0); /* or what the parser freed stays resident, outside any budget */
#endif
    return parsed;
}
