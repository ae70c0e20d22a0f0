#include "init/optional/mounts.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/optional/overlays.h"
#include "init/tree.h"

/*
 * The host's descriptor belongs to the host's mount namespace, where this process has no rights. So
 * the same place is found in this one's copy, and must prove to be the very same file.
 */
static int detach(int *source)
{
    char path[PATH_MAX];
    struct stat wanted;
    struct stat found;
    ABX_TRY(abx_path_of(*source, path));
    ABX_AUTO_FD again = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (again < 0 || fstat(*source, &wanted) < 0 || fstat(again, &found) < 0)
        return -1;
    if (wanted.st_dev != found.st_dev || wanted.st_ino != found.st_ino) {
        errno = ESTALE;
        return -1;
    }
    abx_close(source);
    return *source = abx_clone_mounts(again);
}

int abx_detach_sources(struct abx_blueprint *blueprint, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    for (size_t i = 0; i < policy->mount_count; i++) {
        int *source = &blueprint->sources.fd[i];
        struct mount_attr safe = {
            .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                        (policy->mounts[i].writable ? 0 : MOUNT_ATTR_RDONLY),
            .propagation = MS_PRIVATE,
        };
        if ((!blueprint->detached[i] && detach(source) < 0) ||
            abx_change_mounts(*source, AT_RECURSIVE, safe) < 0)
            return abx_fail_errno(err, "mount", "mount %s", policy->text + policy->mounts[i].host);
    }
    return 0;
}

int abx_open_target(const char *target, bool folder, uint64_t resolve)
{
    char path[PATH_MAX];
    ABX_AUTO_FD reached = abx_open_in_root("/", resolve);
    for (const char *name = target; reached >= 0 && *name++ == '/'; name += strcspn(name, "/")) {
        const char *end = name + strcspn(name, "/");
        (void)snprintf(path, sizeof path, "%.*s", (int)(end - target), target);
        int next = abx_open_in_root(path, resolve);
        if (next < 0 && errno == ENOENT) {
            const char *last = path + (name - target);
            int made = *end || folder ? mkdirat(reached, last, 0755)
                                      : mknodat(reached, last, S_IFREG | 0644, 0);
            next = made < 0 && errno != EEXIST ? -1 : abx_open_in_root(path, resolve);
        }
        abx_close(&reached);
        reached = next;
    }
    return abx_take_fd(&reached);
}

/* A link in a mounted folder may be an earlier guest's, and one in an image anybody's, planted to
 * put a mount somewhere else. */
static uint64_t links_forbidden(const struct abx_policy *policy, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (abx_path_within(policy->text + policy->mounts[index].guest,
                            policy->text + policy->mounts[i].guest))
            return RESOLVE_NO_SYMLINKS;
    return RESOLVE_NO_MAGICLINKS;
}

static int attach(const struct abx_blueprint *blueprint, size_t index, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    const char *host = policy->text + policy->mounts[index].host;
    const char *guest = policy->text + policy->mounts[index].guest;
    int source = blueprint->sources.fd[index];
    struct stat from;
    struct stat to;
    if (fstat(source, &from) < 0)
        return abx_fail_errno(err, "mount", "mount %s", host);

    ABX_AUTO_FD target =
        abx_open_target(guest, S_ISDIR(from.st_mode), links_forbidden(policy, index));
    if (target < 0 && errno == EROFS)
        return abx_refuse(err, "mount",
                          "mount %s: %s doesn't exist, and can't be made in a read-only folder",
                          host, guest);
    if (target < 0 && errno == ELOOP)
        return abx_refuse(err, "mount", "mount %s: the way to %s has a symbolic link", host, guest);
    if (target >= 0 && fstat(target, &to) == 0 && S_ISDIR(from.st_mode) != S_ISDIR(to.st_mode))
        return abx_refuse(err, "mount", "mount %s: it is a %s, and the guest's %s isn't", host,
                          S_ISDIR(from.st_mode) ? "folder" : "file", guest);
    if (target < 0 || abx_attach_mounts(source, target) < 0)
        return abx_fail_errno(err, "mount", "mount %s at %s", host, guest);
    return 0;
}

int abx_attach_sources(struct abx_blueprint *blueprint, int stage, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    for (size_t i = policy->image != 0; i < policy->mount_count; i++) {
        ABX_TRY(attach(blueprint, i, err));
        if (policy->mounts[i].cow)
            ABX_TRY(abx_cover_with_cow(blueprint, i, stage, err));
    }
    return 0;
}

/* No connection is made through an overlay. */
bool abx_may_show_sockets(const struct abx_blueprint *blueprint)
{
    struct stat status;
    for (size_t i = blueprint->policy->image != 0; i < blueprint->sources.count; i++)
        if (!blueprint->policy->mounts[i].cow &&
            (fstat(blueprint->sources.fd[i], &status) < 0 || S_ISDIR(status.st_mode)))
            return true;
    return false;
}
