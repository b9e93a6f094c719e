#include "text.h"

#include "fail.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    READ_BYTES = 1 << 20,
    MAX_BYTES = 1 << 30, /* five times what MAX_ATOMS take */
    END_OF_FILE_MARK = 0x1a,
};

typedef struct buffer {
    unsigned char *byte;
    size_t size;
} buffer;

static bool explain_zlib(gzFile file, const char *path) {
    int code = Z_OK;
    gzerror(file, &code);
    switch (code) {
    case Z_OK:
        return true;
    case Z_ERRNO:
        return FAIL("%s: %s", path, strerror(errno));
    case Z_BUF_ERROR:
        return FAIL("%s: the file is truncated: its gzip stream ends early", path);
    case Z_MEM_ERROR:
        return FAIL("%s: out of memory", path);
    default:
        return FAIL("%s: the gzip data is corrupt", path);
    }
}

/* zlib goes by content, and passes through what is not gzipped. */
static bool read_all(gzFile file, const char *path, buffer *text) {
    for (int count = READ_BYTES; count == READ_BYTES;) {
        if (text->size >= MAX_BYTES)
            return FAIL("%s: over 1 GiB of text; keep only the first model", path);
        void *larger = realloc(text->byte, text->size + READ_BYTES + 2);
        if (!larger)
            return FAIL("%s: out of memory", path);
        text->byte = larger;
        count = gzread(file, text->byte + text->size, READ_BYTES);
        text->size += count > 0 ? (size_t)count : 0;
    }
    return explain_zlib(file, path);
}

static bool has_at(const buffer *text, size_t offset, const char *bytes) {
    size_t length = strlen(bytes);
    return offset + length <= text->size && !memcmp(text->byte + offset, bytes, length);
}

/* Windows PowerShell's redirection writes UTF-16. Both formats are ASCII where it matters. */
static void narrow_utf16(buffer *text) {
    bool little = has_at(text, 0, "\xff\xfe");
    if (!little && !has_at(text, 0, "\xfe\xff"))
        return;
    size_t size = 0;
    for (size_t i = 2; i + 1 < text->size; i += 2) {
        unsigned unit = text->byte[i + !little] | (unsigned)text->byte[i + little] << 8;
        text->byte[size++] = unit < 0x80 ? unit : unit == 0xa0 ? ' ' : '?';
    }
    text->size = size;
}

static void tidy(buffer *text) {
    size_t size = 0;
    for (size_t i = 0; i < text->size; i++) {
        if (text->byte[i] < 0x80 && text->byte[i] != '\r') {
            text->byte[size++] = text->byte[i];
        } else if (has_at(text, i,
                          "\xef\xbb\xbf")) { /* a byte-order mark; joined files have several */
            i += 2;
        } else if (has_at(text, i, "\xc2\xa0")) { /* a no-break space, from a web page */
            text->byte[size++] = ' ';
            i++;
        } else if (text->byte[i] >= 0x80) { /* an author's name, which CIF's grammar forbids */
            text->byte[size++] = '?';
        } else if (!has_at(text, i, "\r\n")) {
            text->byte[size++] = '\n';
        }
    }
    if (size && text->byte[size - 1] == END_OF_FILE_MARK)
        size--;
    text->byte[size] = '\0';
    text->size = size;
}

static bool decode(buffer *text, const char *path) {
    narrow_utf16(text);
    tidy(text);
    const char *string = (const char *)text->byte;
    if (strlen(string) != text->size)
        return FAIL("%s: binary data, not PDB or mmCIF text (plain or gzipped)", path);
    if (strspn(string, " \t\n") == text->size)
        return FAIL("%s: the file is empty", path);
    return true;
}

char *text_load(const char *path) {
    gzFile file = strcmp(path, "-") ? gzopen(path, "rb") : gzdopen(dup(STDIN_FILENO), "rb");
    if (!file) {
        complain("%s: %s", path, strerror(errno));
        return NULL;
    }
    buffer text = {0};
    bool loaded = read_all(file, path, &text) && decode(&text, path);
    gzclose(file);
    if (loaded)
        return (char *)text.byte;
    free(text.byte);
    return NULL;
}
