/*
 * Without privilege, an overlay refuses to rename a folder that its lower layer has. So the runner
 * first rebuilds such a folder in the upper layer, and then the guest's own call goes on. Nothing
 * here decides anything, and after a failure the call gets the kernel's EXDEV.
 */
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/removal.h"
#include "broker/call.h"

enum {
    DEEPEST = 64
};

static int rebuild(int parent, const char *name, int depth);

// NOLINTNEXTLINE(misc-no-recursion)
static int move_all(DIR *from, int to, int depth)
{
    rewinddir(from);
    for (struct dirent *entry; (entry = abx_next_entry(from));) {
        const char *name = entry->d_name;
        int mode = -1;
        ABX_AUTO_DIR *folder = abx_enter_folder(dirfd(from), name, S_IWUSR, &mode);
        bool moved = (!folder || rebuild(dirfd(from), name, depth + 1) == 0) &&
                     renameat(dirfd(from), name, to, name) == 0;
        if ((mode >= 0 && fchmodat(moved ? to : dirfd(from), name, (mode_t)mode, 0) < 0) || !moved)
            return -1;
    }
    return errno == 0 ? 0 : -1;
}

/* Once it is copied up, a folder that the lower layer has too shows a single link. */
// NOLINTNEXTLINE(misc-no-recursion)
static int rebuild(int parent, const char *name, int depth)
{
    char draft[48];
    struct stat before;
    struct stat copied;
    ABX_AUTO_DIR *old = depth < DEEPEST ? abx_open_dir_at(parent, name, O_NOFOLLOW) : NULL;
    if (!old || fstat(dirfd(old), &before) < 0 ||
        fchown(dirfd(old), (uid_t)-1, before.st_gid) < 0 || fstat(dirfd(old), &copied) < 0)
        return -1;
    if (copied.st_nlink != 1)
        return 0;
    /* An ordinary name, since after a kill part of the files are there, to be applied. */
    (void)snprintf(draft, sizeof draft, "moving-%llx", (unsigned long long)abx_now());
    ABX_TRY(mkdirat(parent, draft, 0700));
    ABX_AUTO_DIR *new = abx_open_dir_at(parent, draft, O_NOFOLLOW);
    if (new &&move_all(old, dirfd(new), depth) == 0 && renameat(parent, draft, parent, name) == 0) {
        fchmod(dirfd(new), before.st_mode & 01777);
        return futimens(dirfd(new), (struct timespec[]){before.st_atim, before.st_mtim});
    }
    if (new)
        move_all(new, dirfd(old), depth);
    unlinkat(parent, draft, AT_REMOVEDIR);
    return -1;
}

/* Cuts the last name off `path`, which then leads to the folder above. */
static void split(char *path, char name[NAME_MAX + 1])
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        path[--end] = '\0';
    char *last = strrchr(path, '/');
    last = last ? last + 1 : path;
    (void)snprintf(name, NAME_MAX + 1, "%.*s", NAME_MAX, last);
    if (*last)
        memcpy(last, ".", 2);
}

/* So the rename will fail in any case. */
static bool is_in_the_way(int parent, const char *name)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(parent, name, O_NOFOLLOW);
    return listing ? abx_next_entry(listing) != NULL : errno != ENOENT;
}

static void make_movable(int parent, const char *name, int destination)
{
    struct statfs filesystem;
    struct stat above;
    struct stat folder;
    struct stat there;
    if (fstatat(parent, name, &folder, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(folder.st_mode) &&
        fstatfs(parent, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC &&
        fstat(parent, &above) == 0 && fstat(destination, &there) == 0 &&
        above.st_dev == folder.st_dev && there.st_dev == folder.st_dev && strcmp(name, ".") != 0 &&
        strcmp(name, "..") != 0)
        rebuild(parent, name, 0);
}

static int open_parent(const char *given, char name[NAME_MAX + 1])
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s", given);
    split(path, name);
    return open(path, O_PATH | O_CLOEXEC);
}

void abx_make_movable(const char *path, const char *target)
{
    char name[NAME_MAX + 1];
    ABX_AUTO_FD destination = open_parent(target, name);
    if (is_in_the_way(destination, name))
        return;
    ABX_AUTO_FD parent = open_parent(path, name);
    make_movable(parent, name, destination);
}

/* `which` is 0 for the call's old path, and 1 for the new. */
static int open_callers_parent(const struct abx_call *call, size_t which, char name[NAME_MAX + 1])
{
    char path[PATH_MAX];
    const __u64 *arguments = call->notice.data.args;
    bool relative = call->notice.data.nr == SYS_renameat || call->notice.data.nr == SYS_renameat2;
    name[0] = '\0';
    ABX_TRY(abx_fetch_path(call, arguments[relative ? 2 * which + 1 : which], path));
    split(path, name);
    return abx_resolve(call, relative ? (int)arguments[2 * which] : AT_FDCWD, path, 0);
}

int abx_prepare_rename(const struct abx_call *call)
{
    char names[2][NAME_MAX + 1];
    struct stat status;
    ABX_AUTO_FD old = open_callers_parent(call, 0, names[0]);
    bool exchange =
        call->notice.data.nr == SYS_renameat2 && (call->notice.data.args[4] & RENAME_EXCHANGE);
    if (!exchange &&
        (fstatat(old, names[0], &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode)))
        return ABX_GO_ON;
    ABX_AUTO_FD new = open_callers_parent(call, 1, names[1]);
    if (exchange || !is_in_the_way(new, names[1]))
        make_movable(old, names[0], new);
    if (exchange)
        make_movable(new, names[1], old);
    return ABX_GO_ON;
}
