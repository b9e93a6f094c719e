/* Command lines, on top of popt. A mistake ends the program with a message and status 2. */
#ifndef SPW_CLI_FLAGS_H
#define SPW_CLI_FLAGS_H

#include <popt.h>
#include <spillway/spillway.h>

/* A row of a popt table for the pool option `name`. Its value goes to spw_options_set. */
#define POOL_FLAG(name, value, help)                                                               \
    { name, '\0', POPT_ARG_STRING, NULL, FLAG_FOR_POOL, help, value }

enum {
    FLAG_FOR_POOL = 1
};

/* Reads the flags of `table`, which has no nested table but popt's help. `usage` follows
 * "Usage: PROGRAM". Returns the operands, ended by NULL. All strings last until the program ends.
 */
const char *const *flags_parse(int argc, char **argv, const struct poptOption *table,
                               const char *usage, spw_options *options);

/* The device that a pool made with `options` uses. */
uint32_t flags_device(const spw_options *options);

_Noreturn void flags_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
