/* The molecule's own loading of text, and its checks of PDB records. */
#include "fuzz.h"

#include "molecule/pdb.h"
#include "molecule/structure.h"
#include "molecule/text.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATH "input.pdb"

/* What gemmi is given: whole atom records, with numbers where the coordinates belong.
 * Returns how many. */
static size_t check_atoms(const char *text) {
    size_t atoms = 0;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1, atoms++) {
        size_t length = strcspn(line, "\n");
        HOLDS(line[length] && length >= 54 && length <= 76);
        HOLDS(!strncasecmp(line, "ATOM", 4) || !strncasecmp(line, "HETATM", 6));
        for (int column = 30; column < 54; column += 8) {
            char field[9], *end = NULL;
            snprintf(field, sizeof field, "%.8s", line + column);
            HOLDS(fabs(strtod(field, &end)) <= MAX_COORDINATE && end != field);
        }
    }
    HOLDS(atoms);
    return atoms;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_write(PATH, data, size);
    fuzz_listen();
    char *text = text_load(PATH);
    for (const char *c = text; text && *c; c++)
        HOLDS((unsigned char)*c < 0x80 && *c != '\r');
    bool accepted = text && pdb_select_atoms(text, PATH);
    fuzz_expect_complaint(accepted, PATH ":");
    if (accepted) {
        size_t atoms = check_atoms(text);
        char *again = fuzz_text((uint8_t *)text, strlen(text) + 1);
        HOLDS(pdb_select_atoms(again, PATH) && check_atoms(again) == atoms);
        free(again);
    }
    free(text);
    return 0;
}
