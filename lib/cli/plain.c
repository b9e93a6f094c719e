#include "plain.h"

#include <langinfo.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* The user's locale if it is UTF-8; if not, and `any`, another that is. Otherwise 0. */
static locale_t utf8_locale(bool any) {
    static locale_t users, other;
    static bool loaded;
    if (!loaded) {
        users = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
        other = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        loaded = true;
    }
    if (users && strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0)
        return users;
    return any ? other : (locale_t)0;
}

static bool runs_leftward(wchar_t c) {
    return (c >= 0x590 && c <= 0x8ff) || (c >= 0xfb1d && c <= 0xfdff) ||
           (c >= 0xfe70 && c <= 0xfeff) || (c >= 0x10800 && c <= 0x10fff) ||
           (c >= 0x1e800 && c <= 0x1efff);
}

/* Terminals disagree on the width of a soft hyphen, and of a character with a selector after it. */
static bool has_unsure_width(wchar_t c) {
    return c == 0xad || (c >= 0xfe00 && c <= 0xfe0f) || c >= 0xe0000;
}

/* Reads one character in the thread's locale. Returns its width, or -1 if it must be replaced. */
static int measure(const char *text, bool first, bool terminal, size_t *bytes) {
    wchar_t c = 0;
    *bytes = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){0});
    if (*bytes > 4) {
        *bytes = 1;
        return -1;
    }
    if (!iswprint(c) || has_unsure_width(c) || (terminal && runs_leftward(c)))
        return -1;
    int width = wcwidth(c);
    return width || (!first && iswctype(c, wctype("combining"))) ? width : -1;
}

/* Takes as much of `text` as fits, and returns the rest. */
static const char *take(plain *out, const char *text, int width, bool terminal) {
    locale_t utf8 = utf8_locale(!terminal), before = uselocale(utf8);
    *out = (plain){0};
    for (size_t used = 0, bytes = 0; *text && used + 6 < PLAIN_BYTES; text += bytes) {
        bytes = 1;
        int cells = *text >= ' ' && *text <= '~' ? 1
                    : utf8                       ? measure(text, !used, terminal, &bytes)
                                                 : -1;
        bool kept = cells >= 0;
        if (out->width + (kept ? cells : 1) > width)
            break;
        memcpy(out->text + used, kept ? text : "?", kept ? bytes : 1);
        used += kept ? bytes : 1;
        out->width += kept ? cells : 1;
    }
    uselocale(before);
    return text;
}

json_t *plain_json(const char *text) {
    plain out;
    take(&out, text, 2 * PLAIN_BYTES, false);
    return json_string(out.text);
}

plain plain_fit(const char *text, int width) {
    plain out;
    if (*take(&out, text, width, true) && width > 0) {
        take(&out, text, width - 1, true);
        out.text[strlen(out.text)] = '+';
        out.width++;
    }
    return out;
}
