/*
 * Without privilege, an overlay refuses to rename a folder that its lower layer has. So the runner
 * first rebuilds such a folder in the upper layer, and then the guest's own call goes on. Nothing
 * here allows anything, and after a failure the call gets the kernel's EXDEV.
 */
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/optional/removal.h"
#include "base/text.h"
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

/* A folder and a name in it. */
struct end {
    int parent;
    char name[NAME_MAX + 1];
};

static bool is_folder_of_overlay(const struct end *end, const struct end *other)
{
    struct statfs filesystem;
    struct stat above;
    struct stat folder;
    struct stat there;
    return fstatat(end->parent, end->name, &folder, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(folder.st_mode) && fstatfs(end->parent, &filesystem) == 0 &&
           filesystem.f_type == OVERLAYFS_SUPER_MAGIC && fstat(end->parent, &above) == 0 &&
           fstat(other->parent, &there) == 0 && above.st_dev == folder.st_dev &&
           there.st_dev == folder.st_dev && strcmp(end->name, ".") != 0 &&
           strcmp(end->name, "..") != 0;
}

static bool lies_within(const struct end *inner, const struct end *outer)
{
    char paths[2][PATH_MAX + NAME_MAX + 1];
    for (int i = 0; i < 2; i++) {
        const struct end *end = i == 0 ? inner : outer;
        if (abx_path_of(end->parent, paths[i]) < 0)
            return false;
        stpcpy(stpcpy(strchr(paths[i], '\0'), "/"), end->name);
    }
    return abx_path_within(paths[0], paths[1]);
}

/* A rename that can't succeed leaves the folder alone. It fails here only where the kernel would
 * say EXDEV first. */
static int make_movable(const struct end *old, const struct end *new, uint64_t flags)
{
    if (!is_folder_of_overlay(old, new) || lies_within(new, old))
        return 0;
    ABX_AUTO_DIR *taken = abx_open_dir_at(new->parent, new->name, O_NOFOLLOW);
    if (!(flags & RENAME_EXCHANGE) && (taken ? flags & RENAME_NOREPLACE : errno != ENOENT))
        return 0;
    if (!(flags & RENAME_EXCHANGE) && taken && abx_next_entry(taken))
        return abx_answer_with(ENOTEMPTY);
    rebuild(old->parent, old->name, 0);
    return 0;
}

static void close_end(struct end *end)
{
    abx_close(&end->parent);
}

static struct end open_end(const char *given)
{
    char path[PATH_MAX];
    struct end end;
    (void)snprintf(path, sizeof path, "%s", given);
    split(path, end.name);
    end.parent = open(path, O_PATH | O_CLOEXEC);
    return end;
}

int abx_make_movable(const char *path, const char *target)
{
    ABX_CLEANUP(close_end) struct end old = open_end(path);
    ABX_CLEANUP(close_end) struct end new = open_end(target);
    return make_movable(&old, &new, 0);
}

/* `which` is 0 for the call's old path, and 1 for the new. */
static struct end open_callers_end(const struct abx_call *call, size_t which)
{
    char path[PATH_MAX];
    struct end end = {-1};
    const __u64 *arguments = call->notice.data.args;
    bool relative = call->notice.data.nr == SYS_renameat || call->notice.data.nr == SYS_renameat2;
    if (abx_fetch_path(call, arguments[relative ? 2 * which + 1 : which], path) < 0)
        return end;
    split(path, end.name);
    end.parent = abx_resolve(call, relative ? (int)arguments[2 * which] : AT_FDCWD, path, 0);
    return end;
}

int abx_prepare_rename(const struct abx_call *call)
{
    struct stat status;
    uint64_t flags = call->notice.data.nr == SYS_renameat2 ? call->notice.data.args[4] : 0;
    ABX_CLEANUP(close_end) struct end old = open_callers_end(call, 0);
    if (!(flags & RENAME_EXCHANGE) &&
        (fstatat(old.parent, old.name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
         !S_ISDIR(status.st_mode)))
        return ABX_GO_ON;
    ABX_CLEANUP(close_end) struct end new = open_callers_end(call, 1);
    ABX_TRY(make_movable(&old, &new, flags));
    if (flags & RENAME_EXCHANGE)
        make_movable(&new, &old, flags);
    return ABX_GO_ON;
}
