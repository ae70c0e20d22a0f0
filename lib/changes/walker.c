#include "changes/walker.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void abx_walker_close(struct abx_walker *walker)
{
    abx_close(&walker->top);
    abx_close(&walker->folder);
}

int abx_walk_to_mount(struct abx_walker *walker, const struct abx_change *change,
                      sandbox_error *err)
{
    char found[PATH_MAX];
    if (walker->mount == change->mount)
        return 0;
    abx_walker_close(walker);
    walker->top = open_folder(AT_FDCWD, change->mount);
    if (walker->top < 0 || fstat(walker->top, &walker->owner) < 0 ||
        abx_path_of(walker->top, found) < 0)
        return abx_fail_file(err, "changes", "the changes are to %s", change->mount);
    if (strcmp(found, change->mount) != 0)
        return abx_fail(err, SANDBOX_ERR_FILE, ELOOP, "changes",
                        "the changes are to %s, and a link now leads from there to %s",
                        change->mount, found);
    walker->mount = change->mount;
    return 0;
}

/* What root applies is the project owner's, as it would be through a writable mount. */
int abx_make_owned(const struct abx_walker *walker, int folder, const char *name)
{
    const struct stat *owner = &walker->owner;
    if (geteuid() != 0 || (owner->st_uid == 0 && owner->st_gid == getegid()))
        return 0;
    return fchownat(folder, name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW);
}

static int step(const struct abx_walker *walker, int folder, const char *name, bool make)
{
    int next = open_folder(folder, name);
    if (next >= 0 || errno != ENOENT || !make)
        return next;
    ABX_TRY(mkdirat(folder, name, 0777));
    ABX_TRY(abx_make_owned(walker, folder, name));
    return open_folder(folder, name);
}

int abx_walk(struct abx_walker *walker, const struct abx_change *change, bool make)
{
    char name[NAME_MAX + 1];
    const char *slash = strrchr(change->within, '/');
    walker->name = slash ? slash + 1 : change->within;
    size_t length = (size_t)(walker->name - change->within);
    if (walker->folder >= 0 && strlen(walker->path) == length &&
        memcmp(walker->path, change->within, length) == 0)
        return 0;
    abx_close(&walker->folder);
    (void)snprintf(walker->path, sizeof walker->path, "%.*s", (int)length, change->within);
    ABX_TRY(walker->folder = fcntl(walker->top, F_DUPFD_CLOEXEC, 0));
    for (const char *rest = walker->path; *rest; rest += strlen(name) + 1) {
        ABX_AUTO_FD above = walker->folder;
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(rest, "/"), rest);
        ABX_TRY(walker->folder = step(walker, above, name, make));
    }
    return 0;
}

int abx_open_hosts_file(const struct abx_walker *walker)
{
    struct stat status;
    ABX_AUTO_FD file = openat(walker->folder, walker->name,
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    errno = ESTALE;
    return S_ISREG(status.st_mode) ? abx_take_fd(&file) : -1;
}
