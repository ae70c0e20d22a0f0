/* Judging and tidying a path by its text alone. */
#include <string.h>

#include "base/text.h"

/*
 * A link may climb only at its start, and no higher than the tree. After a name, ".." could
 * climb from wherever another link led.
 */
bool abx_link_stays_inside(const char *target, int depth)
{
    bool descended = false;
    if (target[0] == '/' || target[0] == '\0')
        return false;
    for (const char *part = target; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool up = length == 2 && strncmp(part, "..", 2) == 0;
        if (up && (descended || --depth < 1))
            return false;
        descended |= !up && (length != 1 || *part != '.');
        part += length;
    }
    return true;
}

void abx_normalise_path(char *path)
{
    char *end = path;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            while (end > path && *--end != '/')
                continue;
        } else if (length != 1 || *part != '.') {
            *end++ = '/';
            memmove(end, part, length);
            end += length;
        }
        part += length;
    }
    *end = '\0';
}
