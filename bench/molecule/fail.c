#include "fail.h"

#include "ranks.h"
#include <stdarg.h>
#include <stdio.h>

void complain(const char *format, ...) {
    char message[8192], who[32] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* It can quote a file, whose control characters a terminal would obey. */
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    if (ranks_place().ranks > 1)
        snprintf(who, sizeof who, "rank %u: ", ranks_place().rank);
    /* In one piece, or the lines of several ranks would run together. */
    fprintf(stderr, "spillway-molecule: %s%s\n", who, message);
}
