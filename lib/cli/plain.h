/* Makes text from another process safe to show. */
#ifndef SPW_CLI_PLAIN_H
#define SPW_CLI_PLAIN_H

#include <jansson.h>

enum {
    PLAIN_BYTES = 256
};

typedef struct plain {
    char text[PLAIN_BYTES];
    int width; /* in a terminal's cells */
} plain;

/* A JSON string, in which '?' stands for each control, invisible or direction-changing character
 * and for each byte that is not UTF-8. It is therefore safe after `jq -r` too. */
json_t *plain_json(const char *text);

/* The same for a terminal, in at most `width` cells; a text that was cut ends in '+'. Letters that
 * run from right to left are replaced too, since they would reorder the columns beside them, and so
 * is all but ASCII unless the user's locale is UTF-8. */
plain plain_fit(const char *text, int width);
#define PLAIN_TEXT(raw) (plain_fit(raw, PLAIN_BYTES).text)

#endif
