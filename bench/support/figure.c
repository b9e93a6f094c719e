#include "figure.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void series_add(series *runs, double value) {
    runs->value[runs->count++] = value;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static series sorted(series runs) {
    qsort(runs.value, runs.count, sizeof *runs.value, ascending);
    return runs;
}

double series_median(const series *runs) {
    series order = sorted(*runs);
    return (order.value[(order.count - 1) / 2] + order.value[order.count / 2]) / 2;
}

void print_figure(const char *label, double value, const char *source, target goal,
                  const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("  %-24s  ", label);
    vprintf(format, arguments);
    va_end(arguments);
    printf("  [%s]", source);
    if (goal.kind != NO_TARGET) {
        bool met = goal.kind == AT_LEAST ? value >= goal.bound : value <= goal.bound;
        printf("  target at %s %g: %s", goal.kind == AT_LEAST ? "least" : "most", goal.bound,
               met ? "met" : "MISSED");
    }
    putchar('\n');
}

void print_not_run(const char *reason) {
    printf("  not run: %s\n", reason);
}

void print_ratio(const char *label, const series *ours, const series *theirs, const char *unit,
                 target goal) {
    series ratios = {0};
    for (int run = 0; run < ours->count; run++)
        series_add(&ratios, ours->value[run] / theirs->value[run]);
    ratios = sorted(ratios);
    double median = series_median(&ratios);
    print_figure(label, median, "host", goal, "%.3fx (%.3f to %.3f)  %.4g against %.4g %s", median,
                 ratios.value[0], ratios.value[ratios.count - 1], series_median(ours),
                 series_median(theirs), unit);
}
