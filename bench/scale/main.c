/* spillway-scale: whether time and bookkeeping grow faster than the job, or with its age. */
#include "scale.h"

#include "support/command.h"
#include "support/figure.h"

static void bench_blocks(const settings *config) {
    compare_sizes(blocks_in_ram, config, "block");
}

static void bench_paged_blocks(const settings *config) {
    compare_sizes(blocks_paged, config, "block");
}

static void bench_pool(const settings *config) {
    compare_sizes(large_pool, config, "page");
}

static void bench_mappings(const settings *config) {
    for (crowd_kind kind = CROWD_RESIDENT; kind <= CROWD_SPILLED; kind++) {
        crowding seen = crowd_mappings(config, kind);
        print_figure(kind == CROWD_RESIDENT ? "resident and empty" : "spilled and empty",
                     (double)seen.least_free, "host", (target){AT_LEAST, 1},
                     "%lu mappings still free, with %lu for %lu pages; %lu read back right",
                     seen.least_free, seen.left, seen.wanted, seen.checked_pages);
    }
}

static void bench_soak(const settings *config) {
    /* Peaks of what comes and goes with the phases differ by chance. */
    static const struct {
        const char *label, *unit;
        double scale, slack;
    } gauges[SOAK_GAUGES] = {{"RSS", " MiB", MIB, 1.02},
                             {"mappings", "", 1, 1.2},
                             {"open files", "", 1, 1.2},
                             {"spill file", " MiB", MIB, 1.2}};
    soak_result result = soak(config);
    for (int i = 0; i < SOAK_GAUGES; i++) {
        double peak[4];
        for (int quarter = 0; quarter < 4; quarter++)
            peak[quarter] = (double)result.peaks[quarter][i] / gauges[i].scale;
        print_figure(gauges[i].label, peak[3] / peak[1], "host", (target){AT_MOST, gauges[i].slack},
                     "%.3fx  by quarters %.4g, %.4g, %.4g, %.4g%s", peak[3] / peak[1], peak[0],
                     peak[1], peak[2], peak[3], gauges[i].unit);
    }
    print_figure("work", 0, "host", (target){NO_TARGET, 0},
                 "%lu leases, %lu evictions, %.1f GiB read back right in %g s", result.leases,
                 result.evictions, (double)result.checked_bytes / (1024 * MIB), config->seconds);
}

int main(int argc, const char **argv) {
    static const benchmark benchmarks[] = {
        {"blocks", "a block for each 16 KiB, against a tenth as many", bench_blocks,
         .defaults = {.size = 1000000 * BLOCK_BYTES, .runs = 5}},
        {"paged", "the same blocks paged by the model machine", bench_paged_blocks,
         .defaults = {.size = 1000000 * BLOCK_BYTES, .runs = 3}},
        {"pool", "a pool on the model machine, against a tenth of it", bench_pool,
         .defaults = {.size = MIB * MIB, .runs = 3}},
        {"mappings", "more alternating pages than the process has mappings left", bench_mappings,
         .defaults = {.size = 4096 * MIB}},
        {"soak", "peaks in the last quarter of a long job, against the second", bench_soak,
         .defaults = {.size = 128 * MIB, .seconds = 600}, .only_by_name = true},
        {0},
    };
    return run_benchmarks(benchmarks, argc, argv);
}
