#include "ledger/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"

/* Anyone can take a name in /tmp first, or plant a link there. */
static bool is_private(int folder)
{
    struct stat status;
    if (fstat(folder, &status) < 0)
        return false;
    errno = EPERM;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int abx_find_state_folder(char path[PATH_MAX], const char *given, bool make, sandbox_error *err)
{
    char usual[48];
    (void)snprintf(usual, sizeof usual, "/tmp/agentbox-state-%u", (unsigned)geteuid());
    const char *name = given ?: usual;
    int flags = O_PATH | O_DIRECTORY | O_CLOEXEC | (given ? 0 : O_NOFOLLOW);
    ABX_AUTO_FD folder = open(name, flags);
    if (folder < 0 && errno == ENOENT && !make)
        return abx_fail_file(err, "tenant", "the tenant has had no sandbox under %s", name);
    if (folder < 0 && errno == ENOENT && (mkdirat(AT_FDCWD, name, 0700) == 0 || errno == EEXIST))
        folder = open(name, flags);
    if (folder < 0 || !is_private(folder) || abx_path_of(folder, path) < 0)
        return abx_fail_errno(
            err, "state_folder",
            "state_folder %s must be a folder of this user's that no other can write to", name);
    return 0;
}

int abx_open_state(const char *folder, const char *prefix, const char *name, int flags)
{
    char file[NAME_MAX + 1];
    (void)snprintf(file, sizeof file, "%s%s", prefix, name);
    ABX_AUTO_FD place = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0 || !is_private(place))
        return -1;
    return openat(place, file, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}
