/* Does a policy's cost grow with the pool? Times acquires on the model machine, where the core and
 * the policy are all that runs, at one size and at ten times the pages. Half of the data fits. */
#include <popt.h>
#include <spillway/model.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PAGE (UINT64_C(2) << 20)

enum {
    GROWTH = 10,
    WARM_PASSES = 3,
    KERNEL_NS = 100000,
    MOST_RUNS = 99,
};

typedef struct job {
    spw_pool *pool;
    void **blocks; /* of one page each */
    uint32_t count;
    uint64_t acquires, random;
} job;

static void check(spw_status status) {
    if (status == SPW_OK)
        return;
    fprintf(stderr, "spillway-decision: %s\n", spw_last_error());
    exit(EXIT_FAILURE);
}

static void use(job *j, uint32_t block, uint64_t mode) {
    spw_lease lease;
    uint64_t end_ns;
    check(spw_acquire(j->pool, &(spw_range){j->blocks[block], PAGE, mode, NULL}, 1, NULL, &lease));
    check(spw_model_launch(j->pool, lease, KERNEL_NS, NULL, &end_ns));
    check(spw_release(j->pool, lease));
    check(spw_model_advance(j->pool, end_ns, NULL));
    j->acquires++;
}

static void sweep(job *j) {
    for (uint32_t i = 0; i < j->count; i++)
        use(j, i, SPW_WRITE);
}

/* Every other block is a weight, and the rest are activations, allocated anew in each pass. */
static void train(job *j) {
    for (uint32_t i = 0; i + 1 < j->count; i += 2) {
        if (!j->blocks[i + 1])
            check(spw_alloc(j->pool, PAGE, SPW_ALLOC_PAGED, NULL, &j->blocks[i + 1]));
        use(j, i, SPW_READ);
        use(j, i + 1, SPW_OVERWRITE);
    }
    for (uint32_t i = j->count / 2 * 2; i; i -= 2) {
        use(j, i - 1, SPW_READ);
        use(j, i - 2, SPW_WRITE);
        check(spw_free(j->pool, j->blocks[i - 1], NULL));
        j->blocks[i - 1] = NULL;
    }
}

static void scatter(job *j) {
    for (uint32_t i = 0; i < j->count; i++) {
        j->random = j->random * UINT64_C(6364136223846793005) + 1;
        use(j, (uint32_t)(j->random >> 33) % j->count, SPW_WRITE);
    }
}

static const struct {
    const char *name;
    void (*pass)(job *);
} workloads[] = {{"sweep", sweep}, {"training", train}, {"random", scatter}};

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double timed_passes(job *j, void (*pass)(job *), int passes) {
    double start = cpu_ns();
    j->acquires = 0;
    while (passes--)
        pass(j);
    return (cpu_ns() - start) / (double)j->acquires;
}

static double ns_per_acquire(const char *policy, void (*pass)(job *), uint32_t pages, int passes) {
    spw_options options = {.struct_size = sizeof options,
                           .vram = pages / 2 * PAGE,
                           .policy = policy,
                           .log = SPW_LOG_OFF};
    spw_model_machine machine = {.struct_size = sizeof machine, .link_bytes_per_s = 25000000000};
    job j = {.blocks = calloc(pages, sizeof(void *)), .count = pages};
    if (!j.blocks) {
        perror("spillway-decision");
        exit(EXIT_FAILURE);
    }
    check(spw_model_create(&options, &machine, &j.pool));
    for (uint32_t i = 0; i < pages; i++)
        check(spw_alloc(j.pool, PAGE, SPW_ALLOC_PAGED, NULL, &j.blocks[i]));
    for (int i = 0; i < WARM_PASSES; i++)
        pass(&j);
    double ns = timed_passes(&j, pass, passes);
    spw_pool_destroy(j.pool);
    free(j.blocks);
    return ns;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[count / 2];
}

/* Both sizes make the same number of acquires, and their runs alternate. */
static void compare(const char *policy, size_t workload, uint32_t pages, int runs) {
    double small[MOST_RUNS], large[MOST_RUNS], ratios[MOST_RUNS];
    for (int i = 0; i < runs; i++) {
        small[i] = ns_per_acquire(policy, workloads[workload].pass, pages, 2 * GROWTH);
        large[i] = ns_per_acquire(policy, workloads[workload].pass, GROWTH * pages, 2);
        ratios[i] = large[i] / small[i];
    }
    printf("%-10s %9.0f ns %9.0f ns %7.2f\n", workloads[workload].name, median(small, runs),
           median(large, runs), median(ratios, runs));
}

static bool read_options(int argc, const char **argv, char **policy, int *pages, int *runs) {
    const struct poptOption table[] = {
        {"policy", 0, POPT_ARG_STRING, policy, 0, "the policy (default: learned)", "NAME"},
        {"pages", 0, POPT_ARG_INT, pages, 0, "of the smaller job, 16 to 100000 (default: 2000)",
         "N"},
        {"runs", 0, POPT_ARG_INT, runs, 0, "at each size, 1 to 99 (default: 7)", "N"},
        POPT_AUTOHELP POPT_TABLEEND};
    poptContext context = poptGetContext(NULL, argc, argv, table, 0);
    int code = poptGetNextOpt(context);
    const char *what = code < -1 ? poptBadOption(context, 0) : poptPeekArg(context);
    const char *why = code < -1 ? poptStrerror(code) : "unexpected argument";
    if (!what && (*pages < 16 || *pages > 100000)) {
        what = "--pages";
        why = "must be from 16 to 100000";
    } else if (!what && (*runs < 1 || *runs > MOST_RUNS)) {
        what = "--runs";
        why = "must be from 1 to 99";
    }
    if (what)
        fprintf(stderr, "spillway-decision: %s: %s\n", what, why);
    poptFreeContext(context);
    return !what;
}

int main(int argc, const char **argv) {
    char *named = NULL;
    int pages = 2000, runs = 7;
    bool ok = read_options(argc, argv, &named, &pages, &runs);
    const char *policy = named ? named : "learned";
    if (ok)
        printf("Host CPU time for each acquire under `%s`, median of %d runs\n%-10s %6d pages "
               "%6d pages %7s\n",
               policy, runs, "workload", pages, GROWTH * pages, "ratio");
    for (size_t i = 0; ok && i < sizeof workloads / sizeof *workloads; i++)
        compare(policy, i, (uint32_t)pages, runs);
    free(named);
    return ok ? EXIT_SUCCESS : 2;
}
