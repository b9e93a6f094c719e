#include "pdb.h"

#include "fail.h"
#include "structure.h"
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Columns of an atom record, from 0. */
enum {
    SERIAL = 6,
    SERIAL_WIDTH = 5,
    CHAIN = 21,
    COORDINATES = 30,
    COORDINATE_WIDTH = 8,
    COORDINATES_END = COORDINATES + 3 * COORDINATE_WIDTH,
    SEGMENT_END = 76, /* the element and the charge follow; old files have other things there */
};

typedef struct line {
    const char *text; /* without the blanks at either end */
    size_t length;
    unsigned number;
    bool unfinished; /* the file ends here, with no newline */
} line;

typedef struct scan {
    const char *path;
    char *out;
    uint32_t atoms;
    size_t shortest_atom;
    bool has_header, has_end, in_model, first_model_over;
} scan;

/* HETATM runs into the serial number, which from 100000 on can begin with a letter. */
static bool is_record(const line *at, const char *name) {
    size_t length = strlen(name);
    return at->length >= length && !strncasecmp(at->text, name, length) &&
           (!strcmp(name, "HETATM") || !isalpha((unsigned char)at->text[length]));
}

static bool is_atom(const line *at) {
    return is_record(at, "ATOM") || is_record(at, "HETATM");
}

static bool check_coordinates(const scan *state, const line *at) {
    if (memchr(at->text, '\t', at->length < COORDINATES_END ? at->length : COORDINATES_END))
        return FAIL("%s:%u: a tab in an atom record; PDB columns are aligned with spaces",
                    state->path, at->number);
    if (at->length <= COORDINATES_END - COORDINATE_WIDTH)
        return FAIL("%s:%u: the atom record is truncated: its coordinates belong in columns 31-54",
                    state->path, at->number);
    for (int axis = 0; axis < 3; axis++) {
        size_t column = COORDINATES + axis * COORDINATE_WIDTH;
        size_t width = at->length - column;
        char field[COORDINATE_WIDTH + 1] = {0};
        memcpy(field, at->text + column, width < COORDINATE_WIDTH ? width : COORDINATE_WIDTH);
        char *end = NULL;
        double value = strtod(field, &end);
        if (end == field || end[strspn(end, " ")] || strpbrk(field, "xX") ||
            !(fabs(value) <= MAX_COORDINATE))
            return FAIL(
                "%s:%u: the %c coordinate \"%s\" (columns %zu-%zu) is not a number within %g",
                state->path, at->number, "xyz"[axis], field, column + 1, column + COORDINATE_WIDTH,
                MAX_COORDINATE);
    }
    return at->length >= COORDINATES_END ||
           FAIL("%s:%u: the atom record is truncated before column 54", state->path, at->number);
}

/* In the hybrid-36 code: decimal while that fits, then base 36 from A0000. */
static void write_serial(char *field, uint32_t serial) {
    uint32_t base = serial < 100000 ? 10 : 36;
    if (base == 36)
        serial += 10 * 36 * 36 * 36 * 36 - 100000;
    for (int digit = SERIAL_WIDTH - 1; digit >= 0; digit--, serial /= base)
        field[digit] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[serial % base];
}

static void keep_atom(scan *state, const line *at) {
    size_t length = at->length < SEGMENT_END ? at->length : SEGMENT_END;
    char *record = memmove(state->out, at->text, length);
    write_serial(record + SERIAL, ++state->atoms);
    if (record[CHAIN] == ' ')
        record[CHAIN - 1] = ' '; /* the end of CHARMM's "TIP3", which would pass for a chain */
    record[length] = '\n';
    state->out += length + 1;
}

/* Whether the file stops in the middle of what was going to be an atom record. */
static bool is_cut(const scan *state, const line *at) {
    if (!at->unfinished || !state->atoms || !at->length)
        return false;
    return is_atom(at)
               ? at->length < state->shortest_atom
               : !strncmp(at->text, "ATOM", at->length) || !strncmp(at->text, "HETATM", at->length);
}

static bool scan_line(scan *state, const line *at) {
    if (is_cut(state, at))
        return FAIL("%s:%u: the file is truncated inside an atom record", state->path, at->number);
    if (is_record(at, "HEADER")) {
        /* The archive's header has a date and an entry code. Other writers' often has no END. */
        state->has_header = at->length >= 66 && at->text[52] == '-' && at->text[56] == '-';
    } else if (is_record(at, "END")) {
        state->has_end = state->atoms > 0;
    } else if (is_record(at, "MODEL") || is_record(at, "ENDMDL")) {
        state->in_model = is_record(at, "MODEL");
        state->first_model_over = state->atoms > 0;
    } else if (is_atom(at) && !state->first_model_over) {
        if (!check_coordinates(state, at))
            return false;
        if (!state->atoms || at->length < state->shortest_atom)
            state->shortest_atom = at->length;
        keep_atom(state, at);
    }
    return true;
}

static bool check_ending(const scan *state) {
    if (!state->has_end && state->has_header && state->atoms)
        return FAIL("%s: the file is truncated: it has a HEADER record but no END", state->path);
    if (!state->has_end && state->in_model)
        return FAIL("%s: the file is truncated: a MODEL record has no ENDMDL", state->path);
    if (!state->atoms && state->has_header)
        return FAIL("%s: no atoms: the file is a header alone, or truncated", state->path);
    return state->atoms ||
           FAIL("%s: no atoms: it is not PDB (ATOM or HETATM records) or mmCIF (a data_ block)",
                state->path);
}

bool pdb_select_atoms(char *text, const char *path) {
    scan state = {.path = path, .out = text};
    const char *end = text + strlen(text);
    line at = {0};
    for (const char *next = text; next < end && !state.has_end;) {
        at.text = next + strspn(next, " \t");
        at.length = strcspn(at.text, "\n");
        at.number++;
        at.unfinished = at.text + at.length == end;
        next = at.text + at.length + 1;
        while (at.length && isblank((unsigned char)at.text[at.length - 1]))
            at.length--;
        if (!scan_line(&state, &at))
            return false;
    }
    *state.out = '\0';
    return check_ending(&state);
}
