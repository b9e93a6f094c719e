/* The commands that lead into Python. Each becomes another program, or returns a shell's status. */
#ifndef SPW_CLI_LAUNCH_H
#define SPW_CLI_LAUNCH_H

/* spillway run [OPTION...] [--] COMMAND... */
int launch_run(int argc, char **argv);

/* spillway build */
int launch_build(int argc, char **argv);

#endif
