/* spillway-molecule: a simulation whose state is larger than its memory. It keeps the running mean
 * and variance of the distance between every two atoms. table.c is where it uses Spillway. */
#include "fail.h"
#include "simulate.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

static bool run(const options *settings) {
    if (settings->version)
        return printf("spillway-molecule %s\n", spw_version()) > 0;
    structure molecule = {0};
    results found = {0};
    const results *shown = settings->info ? NULL : &found;
    bool done = (settings->path ? structure_read(&molecule, settings->path)
                                : structure_generate(&molecule, settings->atoms)) &&
                (settings->info || simulate(&molecule, settings, &found)) &&
                (settings->json ? print_json(&molecule, shown) : print_text(&molecule, shown));
    results_free(&found);
    structure_free(&molecule);
    return done;
}

static bool flush_output(void) {
    return (!fflush(stdout) && !ferror(stdout)) ||
           FAIL("cannot write the results: %s", strerror(errno));
}

int main(int argc, const char **argv) {
    options settings;
    int status = EXIT_USAGE;
    if (options_parse(&settings, argc, argv))
        status = run(&settings) && flush_output() ? EXIT_SUCCESS : EXIT_FAILURE;
    options_free(&settings);
    return status;
}
