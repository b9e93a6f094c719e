/* The line on stderr with which each of the programs reports a mistake. */
#ifndef SPW_CLI_MISTAKE_H
#define SPW_CLI_MISTAKE_H

#include <stdarg.h>
#include <stdio.h>

/* The message can quote a file or an argument, whose control characters a terminal would obey. It
 * is written in one piece, or the lines of several processes would run together. */
__attribute__((format(printf, 2, 0))) static inline void
print_mistake(const char *who, const char *format, va_list arguments) {
    char message[8192];
    vsnprintf(message, sizeof message, format, arguments);
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    fprintf(stderr, "%s: %s\n", who, message);
}

#endif
