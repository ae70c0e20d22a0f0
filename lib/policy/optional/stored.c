#include "policy/optional/stored.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "policy/optional/holds.h"
#include "policy/optional/rules.h"
#include "policy/text.h"
#include "store/volume.h"
#include "wire/changes.h"
#include "wire/strings.h"

static int hold(struct abx_outlook *outlook, int lock, sandbox_error *err)
{
    return abx_holds_add(&outlook->holds, lock) ? 0 : abx_no_memory(err);
}

int abx_add_root(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                 const sandbox_options *options, const struct abx_root *root, sandbox_error *err)
{
    struct abx_mount mount = {.exact = true};
    if (*root->lock >= 0)
        ABX_TRY(hold(outlook, abx_take_fd(root->lock), err));
    if (abx_path_of(root->folder, mount.host) < 0)
        return abx_fail_errno(err, "image", "image %s: find where it lies", options->image);
    ABX_TRY(abx_add_mount(policy, sources, &mount, err));
    ABX_TRY(abx_add_text(policy, options->image, &policy->image, err));
    if (root->id[0])
        ABX_TRY(abx_add_text(policy, root->id, &policy->image_id, err));
    if (root->start_folder[0] != '/')
        return 0;
    ABX_TRY(abx_add_text(policy, root->start_folder, &policy->start_folder, err));
    return options->cwd || abx_strings_add(&outlook->cwd, root->start_folder) ? 0
                                                                              : abx_no_memory(err);
}

int abx_add_volumes(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                    const sandbox_options *options, sandbox_error *err)
{
    for (const char *const *spec = options->volumes; *spec; spec++) {
        char path[PATH_MAX];
        struct abx_mount mount;
        ABX_TRY(abx_read_volume(&mount, *spec, err));
        int lock = abx_hold_volume(mount.host, options->tenant, options->data_folder, path, err);
        ABX_TRY(lock < 0 ? lock : hold(outlook, lock, err));
        memcpy(mount.host, path, sizeof path);
        ABX_TRY(abx_add_mount(policy, sources, &mount, err));
    }
    return 0;
}

/* Returns 1 or 0, or -1 if the host is too short to tell. */
static int has_pending_changes(int folder)
{
    struct abx_changes_header header = {0};
    struct stat mark;
    ABX_AUTO_FD file =
        openat(folder, ABX_CHANGES_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return abx_is_shortage(errno) ? -1 : errno != ENOENT;
    if (fstatat(folder, ABX_CHANGES_MARK, &mark, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    ssize_t length = abx_is_shortage(errno) ? -1 : pread(file, &header, sizeof header, 0);
    if (length < 0 && abx_is_shortage(errno))
        return -1;
    return length != sizeof header ||
           strncmp(header.magic, ABX_CHANGES_MAGIC, sizeof header.magic) != 0 || header.count > 0;
}

static int clear_folder(int folder, const char *path, sandbox_error *err)
{
    static const char *const names[] = {ABX_CHANGES_FILE, ABX_CHANGES_MARK, ABX_CHANGES_DRAFT};
    int pending = has_pending_changes(folder);
    if (pending < 0)
        return abx_fail_errno(err, "changes", "changes %s: look into it", path);
    if (pending)
        return abx_fail(err, SANDBOX_ERR_POLICY, EEXIST, "changes",
                        "changes %s: it has changes that haven't been applied; apply or discard "
                        "them, or name another folder",
                        path);
    for (size_t i = 0; i < ABX_COUNT(names); i++)
        if (unlinkat(folder, names[i], 0) < 0 && errno != ENOENT)
            return abx_fail_errno(err, "changes", "changes %s: remove its %s", path, names[i]);
    return 0;
}

static int lock_folder(const char *path, sandbox_error *err)
{
    bool there = abx_make_folders(path, 0700) == 0;
    ABX_AUTO_FD folder = there ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0 && faccessat(folder, ".", W_OK, AT_EACCESS) == 0 &&
        flock(folder, LOCK_EX | LOCK_NB) == 0)
        return abx_take_fd(&folder);
    if (abx_is_shortage(errno) && errno != EWOULDBLOCK)
        return abx_fail_errno(err, "changes", "changes %s", path);
    return abx_fail(err, SANDBOX_ERR_POLICY, errno, "changes", "changes %s: %s", path,
                    errno == EWOULDBLOCK ? "another sandbox has this folder"
                                         : abx_errno_text(errno));
}

int abx_add_changes_folder(struct abx_policy *policy, struct abx_fds *fds,
                           struct abx_outlook *outlook, const char *path, sandbox_error *err)
{
    char real[PATH_MAX];
    if (policy->pool_size > 0)
        return abx_refuse(err, "changes",
                          "a pool's sandboxes can't share one `changes` folder; take each one's "
                          "changes while it lives");
    if (policy->cow_count == 0)
        return abx_refuse(
            err, "changes",
            "changes %s: no mount is cow, so there would be none; write one as HOST:GUEST:cow",
            path);
    ABX_TRY(abx_keep_way_from_guest(policy, fds, "changes", path, err));
    int folder = lock_folder(path, err);
    ABX_TRY(folder < 0 ? folder : hold(outlook, folder, err));
    size_t count = fds->count;
    abx_fds_add(fds, fcntl(folder, F_DUPFD_CLOEXEC, 0));
    if (fds->count == count || abx_path_of(folder, real) < 0)
        return abx_fail_errno(err, "changes", "changes %s", path);
    ABX_TRY(abx_keep_from_guest(policy, fds, "changes", real, false, err));
    ABX_TRY(abx_add_text(policy, real, &policy->changes, err));
    return clear_folder(folder, path, err);
}
