#include "init/optional/links.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "init/optional/mounts.h"

/* It comes after the mounts, so that none is placed through it, and crosses into none of them, so
 * that nothing is made in a folder of the host's. */
int abx_link_workspace(const char *path, sandbox_error *err)
{
    char above[PATH_MAX];
    const char *name = strrchr(path, '/') ?: path;
    (void)snprintf(above, sizeof above, "%.*s", (int)(name - path), path);
    ABX_AUTO_FD folder = abx_open_target(above, true, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (folder >= 0 && symlinkat(ABX_WORKSPACE, folder, name + 1) == 0)
        return 0;
    if (errno == EEXIST || errno == EXDEV || errno == ELOOP || errno == ENOTDIR)
        return abx_refuse(err, "workspace_link",
                          "workspace_link: %s is taken, or lies beneath a mount, a link or a "
                          "writable folder; choose a new path such as /home/user",
                          path);
    return abx_fail_errno(err, "workspace_link", "workspace_link: make %s", path);
}

int abx_link_python(const char *folder, const char *program)
{
    ABX_TRY(mkdir(folder, 0755));
    ABX_AUTO_FD place = open(folder, O_PATH | O_CLOEXEC);
    ABX_TRY(place);
    ABX_TRY(symlinkat(program, place, "python"));
    return symlinkat(program, place, "python3");
}
