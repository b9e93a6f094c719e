/* Reads a policy's parameters: "ahead=16:clean=0". */
#ifndef SPW_POLICY_PARAMS_H
#define SPW_POLICY_PARAMS_H

#include <spillway/spillway.h>

typedef struct spw_param {
    const char *name;
    uint32_t *value; /* left alone unless the text sets it */
    uint32_t min, max;
} spw_param;

/* Values are whole numbers, or `on` (1) and `off` (0). On failure, `error` names the parameter and
 * what would be accepted. */
spw_status spw_params_read(const char *text, const spw_param *params, size_t count, char *error,
                           size_t error_size);

#endif
