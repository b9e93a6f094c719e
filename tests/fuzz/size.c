/* Sizes, against a regular expression and floating point. */
#include "fuzz.h"

#include <math.h>
#include <regex.h>
#include <spillway/spillway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS "[ \t\r\n]*"
#define WHOLE UINT64_C(3000000)
#define UNTOUCHED UINT64_MAX

/* What a text stands for, or less than 0 if it has none of the documented forms. */
static long double meaning(const char *text, bool *plain_bytes) {
    static regex_t form;
    if (!form.re_nsub)
        HOLDS(!regcomp(
            &form, "^" BLANKS "([0-9]+\\.?[0-9]*|\\.[0-9]+)" BLANKS "(%|[kmgt]i?b?|b?)" BLANKS "$",
            REG_EXTENDED | REG_ICASE));
    regmatch_t parts[3];
    if (regexec(&form, text, 3, parts, 0))
        return -1;
    char unit = text[parts[2].rm_so];
    const char *prefixes = "kmgt", *prefix = strchr(prefixes, unit | 0x20);
    *plain_bytes = !prefix && unit != '%';
    long double number = strtold(text, NULL);
    return unit == '%' ? number * WHOLE / 100
                       : ldexpl(number, prefix ? 10 * (int)(prefix - prefixes + 1) : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size), again[32];
    bool plain_bytes = false;
    long double expected = meaning(text, &plain_bytes);
    uint64_t bytes = UNTOUCHED, reread = UNTOUCHED;
    spw_status status = spw_parse_size("ram", text, WHOLE, &bytes);
    if (status == SPW_OK) {
        /* A percentage is kept to a millionth. */
        HOLDS(expected >= 0 && fabsl(expected - bytes) <= 4);
        snprintf(again, sizeof again, "%lu", bytes);
        HOLDS(spw_parse_size("ram", again, 0, &reread) == SPW_OK && reread == bytes);
    } else {
        const char *error = spw_last_error();
        HOLDS(status == SPW_ERR_INVALID && bytes == UNTOUCHED && !strncmp(error, "ram: \"", 6));
        HOLDS(strstr(error, expected < 0              ? "is not a size"
                            : expected >= 0x1p63L - 4 ? "is "
                                                      : "is not a whole number"));
        HOLDS(expected < 0 || expected >= 0x1p63L - 4 || plain_bytes);
    }
    free(text);
    return 0;
}
