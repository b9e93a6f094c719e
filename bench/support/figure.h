/* Results, each printed as one line that bench/run.py gathers into its table:
 *
 *   LABEL  FIGURE  DETAIL  [SOURCE]  target at least N: met
 */
#ifndef BENCH_FIGURE_H
#define BENCH_FIGURE_H

enum {
    MAX_RUNS = 99
};

typedef struct series {
    int count;
    double value[MAX_RUNS];
} series;

typedef struct target {
    enum {
        NO_TARGET,
        AT_LEAST,
        AT_MOST
    } kind;
    double bound;
} target;

void series_add(series *runs, double value);
double series_median(const series *runs);

/* Prints a figure as `format` spells it, and judges `value`. `source` is "host" or "simulated". */
void print_figure(const char *label, double value, const char *source, target goal,
                  const char *format, ...) __attribute__((format(printf, 5, 6)));

/* For a benchmark that lacks something. */
void print_not_run(const char *reason);

/* A host figure: the median and range of ours / theirs, run by run, then both sides' medians. */
void print_ratio(const char *label, const series *ours, const series *theirs, const char *unit,
                 target goal);

#endif
