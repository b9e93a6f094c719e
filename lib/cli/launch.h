/* The commands that become another program. Each returns a shell's status if it cannot. */
#ifndef SPW_CLI_LAUNCH_H
#define SPW_CLI_LAUNCH_H

/* spillway run [OPTION...] [--] COMMAND... */
int launch_run(int argc, char **argv);

/* spillway build */
int launch_build(int argc, char **argv);

/* spillway bench [ARGUMENT...] */
int launch_bench(int argc, char **argv);

#endif
