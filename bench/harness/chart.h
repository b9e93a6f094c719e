/* Charts for the report. The drawing is SVG stretched to its box and the labels are HTML, so text
 * keeps its size at any width. Coordinates are fractions of the plot, from its bottom left. */
#ifndef SPW_BENCH_CHART_H
#define SPW_BENCH_CHART_H

#include "util.h"
#include <stdio.h>

typedef struct axis {
    double max, step; /* ticks are at multiples of `step`; none if that is 0 */
    double unit;      /* labels are values divided by this */
    const char *suffix;
} axis;

/* An axis from 0 to `max` with about `ticks` round values. */
axis axis_plain(double max, int ticks, double unit, const char *suffix);
axis axis_bytes(double max, int ticks, bool per_second);
axis axis_seconds(double max, int ticks);

/* `x` is labelled only with `label_x`. Both texts are the report's own, and are not escaped. */
void chart_begin(FILE *out, const char *style, const char *description, axis x, axis y,
                 bool label_x);
void chart_end(FILE *out);

/* One value for each of `count` equal bins, as a filled area or as a line. */
void chart_bins(FILE *out, const char *style, const double *values, size_t count, double max,
                bool filled);
void chart_rule(FILE *out, const char *style, double y);

/* A point of a path's `d`, with its command letter. */
void chart_point(FILE *out, char letter, double x, double y);

/* Writes text so that it stays text, in an element or in a quoted attribute. */
void html_text(FILE *out, const char *text);

#endif
