/*
 * A delegated cgroup can give sandboxes their limits only once it holds no process. The library
 * never moves its caller, but this program may move itself.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli.h"

static char *read_small(int folder, const char *path, char *text, size_t size)
{
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
    return text;
}

static int open_own_cgroup(void)
{
    char text[1024];
    char path[sizeof text + 16];
    if (strncmp(read_small(AT_FDCWD, "/proc/self/cgroup", text, sizeof text), "0::", 3) != 0)
        return -1;
    text[strcspn(text, "\n")] = '\0';
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s", text + 3);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_ours_alone(int cgroup)
{
    char text[32];
    char *rest = NULL;
    return fgetxattr(cgroup, "user.delegate", text, sizeof text) == 1 && text[0] == '1' &&
           strtol(read_small(cgroup, "cgroup.procs", text, sizeof text), &rest, 10) == getpid() &&
           strcmp(rest, "\n") == 0;
}

/* A failure shows as absent layers. */
void step_into_leaf(void)
{
    int cgroup = open_own_cgroup();
    if (cgroup < 0)
        return;
    int door = is_ours_alone(cgroup) && mkdirat(cgroup, "main", 0755) == 0
                   ? openat(cgroup, "main/cgroup.procs", O_WRONLY | O_CLOEXEC)
                   : -1;
    if (door >= 0) {
        write_all(door, "0", 1);
        close(door);
    }
    close(cgroup);
}
