/* A text file as people save it, line by line and word by word: plain or gzipped; UTF-8 or UTF-16,
 * with or without a byte-order mark; LF, CRLF or CR; any spacing; comments from `#`. */
#ifndef SPW_BENCH_LINES_H
#define SPW_BENCH_LINES_H

#include "util.h"

typedef struct lines {
    const char *path;
    char *text, *next, *end;
    char *rest;      /* of the current line */
    char *model;     /* the text of the first `# model:` comment, or NULL; points into `text` */
    uint32_t number; /* of the current line, from 1 */
    uint32_t blanks; /* empty lines that were passed with its end */
} lines;

/* `-` is standard input. With `bytes`, those are read instead. Complains on failure; close it
 * either way. */
bool lines_open(lines *in, const char *path, const void *bytes, size_t length);
void lines_close(lines *in);

/* Moves to the next line that has a word. */
bool lines_next(lines *in);

/* The next word of the line, or NULL. It lasts until the file is closed. */
char *lines_word(lines *in);

/* Complains about the current line, and returns false. */
bool lines_fail(const lines *in, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
