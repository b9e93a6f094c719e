/* The spillway command. `bench` is the program spillway-bench; the rest are built in. */
#include "doctor.h"
#include "flags.h"
#include "launch.h"
#include "report.h"
#include "top.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char USAGE[] =
    "Usage: spillway COMMAND [OPTION...]\n"
    "\n"
    "Spillway pages a job's memory between a GPU, RAM and disk.\n"
    "\n"
    "Commands:\n"
    "  run        run a program, such as a TensorFlow script, with its memory paged\n"
    "  build      compile the TensorFlow adapter ahead of its first use\n"
    "  top        watch your running jobs: memory by tier, transfers and stalls\n"
    "  limit      change a running job's budgets\n"
    "  doctor     say what this machine can do; with --check, test it\n"
    "  bench      compare paging policies on traces or built-in workloads\n"
    "\n"
    "Options:\n"
    "  --help     show this text; after a command, show that command's options\n"
    "  --version  show the version\n";

/* The program beside this one comes first, so that a build or a bundle never runs another's. */
static int run_program(const char *name, char **argv) {
    char self[PATH_MAX] = "", beside[PATH_MAX + 64];
    char *slash = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    const char *program = name;
    if (slash) {
        snprintf(beside, sizeof beside, "%.*s/%s", (int)(slash - self), self, name);
        if (access(beside, F_OK) == 0)
            program = beside;
    }
    argv[0] = (char *)name;
    execvp(program, argv);
    if (errno == ENOENT && program == name) {
        fprintf(stderr, "spillway: %s is neither beside this program nor on PATH\n", name);
        return 127;
    }
    fprintf(stderr, "spillway: cannot run %s: %m\n", program);
    return 126;
}

static bool is(const char *argument, const char *word) {
    return strcmp(argument, word) == 0;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(USAGE, stderr);
        return 2;
    }
    if (argc == 3 && is(argv[1], "help")) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    const char *command = argv[1];
    if (is(command, "doctor")) {
        argv[1] = "spillway doctor";
        return report_finish(doctor_main(argc - 1, argv + 1));
    }
    if (is(command, "top")) {
        argv[1] = "spillway top";
        return report_finish(top_main(argc - 1, argv + 1));
    }
    if (is(command, "limit")) {
        argv[1] = "spillway limit";
        return report_finish(limit_main(argc - 1, argv + 1));
    }
    if (is(command, "run")) {
        argv[1] = "spillway run";
        return launch_run(argc - 1, argv + 1);
    }
    if (is(command, "build"))
        return launch_build(argc - 1, argv + 1);
    if (is(command, "bench"))
        return run_program("spillway-bench", argv + 1);

    if (is(command, "--help") || is(command, "-h") || is(command, "help"))
        fputs(USAGE, stdout);
    else if (is(command, "--version"))
        printf("spillway %s\n", spw_version());
    else
        flags_refuse("\"%s\" is not a command; the commands are run, build, top, limit, "
                     "doctor and bench",
                     command);
    return report_finish(0);
}
