/* What a run did over time, for the report. Each series is a sum of spans that each have a constant
 * value; it ends as that sum's mean in each of a fixed number of bins. */
#ifndef SPW_BENCH_TIMELINE_H
#define SPW_BENCH_TIMELINE_H

#include "util.h"

typedef enum series {
    SERIES_IN_VRAM, /* bytes of live data; these three are in the order of the tiers */
    SERIES_IN_RAM,
    SERIES_ON_DISK,
    SERIES_IN, /* bytes a nanosecond into the fast tier */
    SERIES_OUT,
    SERIES_DISK,  /* bytes a nanosecond read from the disk or written to it */
    SERIES_STALL, /* 1 while the work waits */
    SERIES_COUNT,
} series;

enum {
    TIMELINE_BINS = 300
};

typedef struct span {
    uint64_t start_ns, end_ns;
    double value;
} span;

typedef struct timeline {
    ARRAY(span) spans[SERIES_COUNT];
    double bins[SERIES_COUNT][TIMELINE_BINS];
    double seconds;
} timeline;

void timeline_add(timeline *t, series which, uint64_t start_ns, uint64_t end_ns, double value);

/* Fills the bins for a window of time, and frees the spans. */
void timeline_finish(timeline *t, uint64_t start_ns, uint64_t end_ns);

#endif
