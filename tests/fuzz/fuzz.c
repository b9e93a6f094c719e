#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char heard[1 << 15];

void fuzz_fail(const char *file, int line, const char *condition) {
    dprintf(STDERR_FILENO, "%s:%d: this does not hold: %s\n%s", file, line, condition, heard);
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    HOLDS(text);
    return memcpy(text, data, size);
}

/* Not O_TRUNC, after which ext4 writes the file out when it is closed. */
void fuzz_write(const char *path, const void *bytes, size_t size) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    HOLDS(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && !ftruncate(fd, (off_t)size));
    close(fd);
}

static ssize_t hear(void *cookie, const char *bytes, size_t size) {
    (void)cookie;
    size_t used = strlen(heard);
    snprintf(heard + used, sizeof heard - used, "%.*s", (int)size, bytes);
    return (ssize_t)size;
}

/* libFuzzer and the sanitizers keep the stream that they started with. */
void fuzz_listen(void) {
    static FILE *listener;
    if (!listener) {
        listener = fopencookie(NULL, "w", (cookie_io_functions_t){.write = hear});
        HOLDS(listener && !setvbuf(listener, NULL, _IONBF, 0));
        stderr = listener;
    }
    heard[0] = '\0';
}

void fuzz_expect_complaint(bool succeeded, const char *subject) {
    if (succeeded) {
        HOLDS(!heard[0]);
        return;
    }
    HOLDS(strstr(heard, subject));
    const char *end = heard;
    while ((unsigned char)*end >= ' ')
        end++;
    HOLDS(!strcmp(end, "\n"));
}
