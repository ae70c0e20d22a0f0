/* How the runner takes apart a path that a guest renames in a cow mount. No file is touched. */
#include "broker/renames.c"

#include <libgen.h>

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char name[NAME_MAX + 1];
    struct input input = {data, size};
    ABX_AUTO_FREE char *path = take_long_text(&input);
    ABX_AUTO_FREE char *copy = strdup(path);
    MUST(copy);
    bool nameless = !path[strspn(path, "/")];
    const char *last = basename(copy);
    split(path, name);
    if (nameless) {
        MUST(!name[0] && strlen(path) <= 1);
        return 0;
    }
    size_t above = (size_t)(last - copy);
    MUST(strncmp(name, last, NAME_MAX) == 0);
    MUST(strncmp(path, copy, above) == 0 && strcmp(path + above, ".") == 0);
    return 0;
}
