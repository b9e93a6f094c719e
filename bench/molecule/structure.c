/* Builds, generates and measures structures. Reading them is in read.c. */
#include "structure.h"

#include "fail.h"
#include "random.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool grow(structure *molecule) {
    uint32_t capacity = molecule->capacity ? 2 * molecule->capacity : 1024;
    void *positions = realloc(molecule->position, capacity * sizeof *molecule->position);
    if (positions)
        molecule->position = positions;
    void *residues = realloc(molecule->residue, capacity * sizeof *molecule->residue);
    if (residues)
        molecule->residue = residues;
    if (!positions || !residues)
        return FAIL("out of memory for %u atoms", capacity);
    molecule->capacity = capacity;
    return true;
}

/* Labels end up in JSON and on terminals, so they hold printable ASCII alone. */
static void copy_label(char *label, size_t size, const char *text) {
    for (size_t i = 0; i + 1 < size && text[i]; i++)
        label[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
}

static bool same_labels(const residue *a, const residue *b) {
    return !strcmp(a->chain, b->chain) && !strcmp(a->number, b->number) &&
           !strcmp(a->name, b->name);
}

bool structure_add(structure *molecule, const char *chain, const char *number, const char *name,
                   const double position[3]) {
    if (molecule->atoms == MAX_ATOMS)
        return FAIL("the structure has more than the limit of %d atoms", MAX_ATOMS);
    if (molecule->atoms == molecule->capacity && !grow(molecule))
        return false;
    residue next = {.first_atom = molecule->atoms};
    copy_label(next.chain, sizeof next.chain, chain);
    copy_label(next.number, sizeof next.number, number);
    copy_label(next.name, sizeof next.name, name);
    if (!molecule->residues || !same_labels(&next, &molecule->residue[molecule->residues - 1]))
        molecule->residue[molecule->residues++] = next;
    molecule->residue[molecule->residues - 1].atoms++;
    memcpy(molecule->position[molecule->atoms++], position, sizeof *molecule->position);
    return true;
}

/* Residues are cubes of eight jittered atoms, stacked into a larger cube. */
bool structure_generate(structure *molecule, uint32_t atoms) {
    const double spacing = 2.6; /* 17.6 cubic angstroms each, as for a protein's heavy atoms */
    const double jitter = 0.6;
    uint32_t side = 1;
    while (8 * side * side * side < atoms)
        side++;
    for (uint32_t atom = 0; atom < atoms; atom++) {
        uint32_t cube = atom / 8;
        uint32_t corner[3] = {cube % side, cube / side % side, cube / side / side};
        float noise[3];
        random_vector(~(uint64_t)atom, noise); /* the dynamics counts up from 0 */
        double position[3];
        for (int axis = 0; axis < 3; axis++)
            position[axis] =
                spacing * (2 * corner[axis] + (atom >> axis & 1)) + jitter * noise[axis];
        char number[12];
        snprintf(number, sizeof number, "%u", cube + 1);
        if (!structure_add(molecule, "A", number, "UNK", position))
            return false;
    }
    return true;
}

void structure_free(structure *molecule) {
    free(molecule->position);
    free(molecule->residue);
    *molecule = (structure){0};
}

void structure_centroid(const structure *molecule, double centroid[3]) {
    for (int axis = 0; axis < 3; axis++) {
        double sum = 0;
        for (uint32_t atom = 0; atom < molecule->atoms; atom++)
            sum += molecule->position[atom][axis];
        centroid[axis] = sum / molecule->atoms;
    }
}

double structure_radius_of_gyration(const structure *molecule) {
    double centroid[3];
    structure_centroid(molecule, centroid);
    double sum = 0;
    for (uint32_t atom = 0; atom < molecule->atoms; atom++) {
        for (int axis = 0; axis < 3; axis++) {
            double offset = molecule->position[atom][axis] - centroid[axis];
            sum += offset * offset;
        }
    }
    return sqrt(sum / molecule->atoms);
}
