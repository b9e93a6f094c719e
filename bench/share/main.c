/* spillway-share: what it costs jobs to share one RAM budget, on the host back end. */
#include "support/figure.h"
#include "support/load.h"

#include <errno.h>
#include <popt.h>
#include <signal.h>
#include <spillway/jobs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    JOBS = 4,
    DEATHS = 20
};

static settings config = {.runs = 3};
static uint64_t budget = 256 * MIB;
static int passes = 4, work = 1;

/* The sum of the words that this pass has read, and of those that it has written. */
static uint64_t sum_read, sum_written;

static void first_pass(uint64_t *words, uint64_t bytes) {
    fill_randomly(words, bytes);
    for (uint64_t i = 0; i < bytes / sizeof *words; i++)
        sum_written += words[i];
}

static void later_pass(uint64_t *words, uint64_t bytes) {
    uint64_t read = 0, written = 0;
    for (uint64_t i = 0; i < bytes / sizeof *words; i++) {
        uint64_t word = words[i];
        read += word;
        for (int round = 0; round < work; round++)
            word = next_random(&word);
        written += words[i] = word;
    }
    sum_read += read;
    sum_written += written;
}

static void compute(void) {
    spw_pool *pool = open_pool(&config, budget, NULL);
    void *block = NULL;
    check(spw_alloc(pool, config.size, SPW_ALLOC_PAGED, NULL, &block));
    sweep(pool, block, config.size, SPW_OVERWRITE, first_pass);
    for (int pass = 0; pass < passes; pass++) {
        uint64_t expected = sum_written;
        sum_read = sum_written = 0;
        sweep(pool, block, config.size, SPW_WRITE, later_pass);
        if (sum_read != expected)
            die("pass %d read back other data than was written", pass + 1);
    }
    spw_pool_destroy(pool);
}

static void hold_on(void) {
    make_block(open_pool(&config, budget, NULL), &config);
    pause();
}

static pid_t start(void (*job)(void)) {
    pid_t child = fork();
    if (child < 0)
        die("cannot start a process: %s", strerror(errno));
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    job();
    _exit(EXIT_SUCCESS);
}

static void await_one(void) {
    int status = -1;
    if (wait(&status) < 0 || status)
        die("a job failed");
}

static double gigabytes_moved(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_inblock + usage.ru_oublock) * 512 / 1e9;
}

typedef struct side {
    series seconds, gigabytes;
} side;

static void run_jobs(int at_once, side *results) {
    double began = now(), moved = gigabytes_moved();
    for (int done = 0; done < JOBS; done += at_once) {
        for (int i = 0; i < at_once; i++)
            start(compute);
        for (int i = 0; i < at_once; i++)
            await_one();
    }
    series_add(&results->seconds, now() - began);
    series_add(&results->gigabytes, gigabytes_moved() - moved);
}

static void compare_times(void) {
    side together = {0}, in_turn = {0};
    for (int run = 0; run < config.runs; run++) {
        run_jobs(1, &in_turn);
        run_jobs(JOBS, &together);
    }
    print_ratio("time, together / in turn", &together.seconds, &in_turn.seconds, "s",
                (target){AT_MOST, 1.25});
    print_ratio("disk traffic", &together.gigabytes, &in_turn.gigabytes, "GB",
                (target){NO_TARGET, 0});
}

static spw_tier_stats ram_of(pid_t pid, uint64_t *share) {
    const spw_job *first, *job;
    check(spw_jobs_list(&first));
    for (job = first; job && job->pid != (uint32_t)pid;)
        job = job->next;
    spw_tier_stats ram = job ? job->stats->tier[SPW_TIER_RAM] : (spw_tier_stats){0};
    *share = job ? job->share_bytes[SPW_TIER_RAM] : 0;
    spw_jobs_free(first);
    return ram;
}

static void await_share(pid_t pid, uint64_t bytes, bool filled) {
    double deadline = now() + 60;
    for (uint64_t share; ram_of(pid, &share).held_bytes < (filled ? bytes : 0) || share != bytes;
         usleep(1000))
        if (now() > deadline)
            die("a job never got its share");
}

static void time_deaths(void) {
    series waits = {0};
    double longest = 0;
    uint64_t state = 1;
    budget = 4 * LEASE_BYTES;
    config.size = 2 * budget;
    pid_t survivor = start(hold_on);
    for (int death = 0; death < DEATHS; death++) {
        pid_t victim = start(hold_on);
        await_share(victim, budget / 2, true);
        await_share(survivor, budget / 2, false);
        usleep((useconds_t)(next_random(&state) % 200000)); /* so as not to keep step with it */
        double killed = now();
        kill(victim, SIGKILL);
        await_share(survivor, budget, false);
        double wait_ms = (now() - killed) * 1e3;
        series_add(&waits, wait_ms);
        longest = wait_ms > longest ? wait_ms : longest;
        waitpid(victim, NULL, 0);
    }
    kill(survivor, SIGKILL);
    waitpid(survivor, NULL, 0);
    print_figure("a killed job's share, ms", longest, "host", (target){AT_MOST, 1000},
                 "%.0f at most  median %.0f of %d", longest, series_median(&waits), DEATHS);
}

static void read_flags(int argc, const char **argv) {
    static char *size, *dir, *policy;
    struct poptOption flags[] = {
        {"budget", 0, POPT_ARG_STRING, &size, 0, "of RAM; each job has twice as much data (256M)",
         "SIZE"},
        {"passes", 0, POPT_ARG_INT, &passes, 0, "over the data, after filling it (4)", "N"},
        {"work", 0, POPT_ARG_INT, &work, 0, "rounds of arithmetic on each word (1)", "N"},
        {"runs", 0, POPT_ARG_INT, &config.runs, 0, "turns for each side (3)", "N"},
        {"dir", 0, POPT_ARG_STRING, &dir, 0, "for the spill files", "DIR"},
        {"policy", 0, POPT_ARG_STRING, &policy, 0, "in place of the default", "NAME"},
        POPT_AUTOHELP POPT_TABLEEND};
    poptContext parser = poptGetContext(NULL, argc, argv, flags, 0);
    int error = poptGetNextOpt(parser);
    if (error != -1)
        die("%s: %s; see --help", poptBadOption(parser, 0), poptStrerror(error));
    if (poptPeekArg(parser))
        die("%s: only flags are taken; see --help", poptPeekArg(parser));
    poptFreeContext(parser);
    if (size)
        check(spw_parse_size("--budget", size, 0, &budget));
    if (budget < JOBS * LEASE_BYTES || passes < 1 || work < 0 || config.runs < 1 ||
        config.runs > MAX_RUNS)
        die("--budget must be 32M or more, --passes 1 or more, --work 0 or more, and --runs from 1 "
            "to %d",
            MAX_RUNS);
    config.size = 2 * budget / LEASE_BYTES * LEASE_BYTES;
    config.dir = dir;
    config.policy = policy;
}

int main(int argc, const char **argv) {
    char group[32];
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_flags(argc, argv);
    snprintf(group, sizeof group, "spillway-share-%d", (int)getpid());
    setenv("SPILLWAY_GROUP", group, 1);
    printf("%d jobs of %.0f MiB under a budget of %.0f MiB (%d passes; median and range of %d)\n",
           JOBS, (double)config.size / MIB, (double)budget / MIB, passes, config.runs);
    compare_times();
    time_deaths();
    return EXIT_SUCCESS;
}
