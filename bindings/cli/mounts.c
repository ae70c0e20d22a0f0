/* Where a --mount lands, so that it can replace a policy file's at that place. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

/* By its text alone, as the library does it: `path` is absolute, and `normal` as long. */
static void normalise(char *path, char *normal)
{
    char *end = normal;
    *end = '\0';
    for (const char *part; (part = strsep(&path, "/"));) {
        if (strcmp(part, "..") == 0)
            *(end = strrchr(normal, '/') ?: normal) = '\0';
        else if (part[0] && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    }
}

/* `spec` is HOST[:GUEST][:MODE]. The library judges it later. */
bool is_mounted_at(const char *spec, const char *guest)
{
    char folder[PATH_MAX] = "";
    char path[2 * PATH_MAX];
    char normal[2 * PATH_MAX];
    const char *colon = strchr(spec, ':');
    const char *place = colon && colon[1] == '/' ? colon + 1 : spec;
    if (place[0] != '/' && !getcwd(folder, sizeof folder))
        return false;
    (void)snprintf(path, sizeof path, "%s/%.*s", folder, (int)strcspn(place, ":"), place);
    normalise(path, normal);
    return strcmp(normal, guest) == 0;
}
