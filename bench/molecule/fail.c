#include "fail.h"

#include "cli/mistake.h"
#include "ranks.h"

void complain(const char *format, ...) {
    char who[64] = "spillway-molecule";
    if (ranks_place().ranks > 1)
        snprintf(who, sizeof who, "spillway-molecule: rank %u", ranks_place().rank);
    va_list arguments;
    va_start(arguments, format);
    print_mistake(who, format, arguments);
    va_end(arguments);
}
