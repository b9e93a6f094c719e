#include "sibling.h"

#include "process.h"
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

json_t *run_sibling(const char **argv) {
    const char *name = argv[0];
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(path, '/', length) : NULL;
    if (!slash)
        die("cannot find the directory of this program");
    memcpy(slash + 1, name, strlen(name) + 1);
    argv[0] = path;
    char *output = capture(argv, NULL);
    argv[0] = name;
    json_t *report = output ? json_loads(output, 0, NULL) : NULL;
    free(output);
    if (!report)
        die("%s failed", path);
    return report;
}

double number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!json_is_number(value))
        die("\"%s\" was not reported", key);
    return json_number_value(value);
}
