/* A study's results as a table, JSON or CSV, and the phrases that the report shares with them. */
#ifndef SPW_BENCH_OUTPUT_H
#define SPW_BENCH_OUTPUT_H

#include "study.h"
#include "words.h"
#include <stdio.h>

/* Runs that failed are left out. */
void print_results(const study *st, FILE *out);

typedef struct sentence {
    char text[400];
} sentence;

sentence describe_machine(const settings *s);
sentence describe_subject(const subject *sub);

/* "40.0 GiB", or "1000 objects" for an ID list. */
short_text budget_text(const trace *t, uint64_t budget);

#endif
