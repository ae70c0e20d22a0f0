#include "keeper/sources.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"

/* Through these a guest would see or steer the host's processes, devices and limits. */
static const char *const kernel_filesystems[] = {
    "proc",       "sysfs",    "cgroup",   "cgroup2", "debugfs", "tracefs",
    "securityfs", "configfs", "efivarfs", "bpf",     "pstore",  "binfmt_misc",
};

static bool is_kernel_filesystem(const char *type)
{
    for (size_t i = 0; i < ABX_COUNT(kernel_filesystems); i++)
        if (strcmp(type, kernel_filesystems[i]) == 0)
            return true;
    return false;
}

static int check_against(const struct abx_blueprint *blueprint, const struct mntent *mount,
                         sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    for (size_t i = 0; i < policy->mount_count; i++) {
        char path[PATH_MAX];
        const char *name = policy->text + policy->mounts[i].host;
        if (abx_path_of(blueprint->sources->fd[i], path) < 0)
            return abx_fail_errno(err, "mount", "mount %s: find where it lies", name);
        if (abx_path_within(path, mount->mnt_dir) || abx_path_within(mount->mnt_dir, path))
            return abx_refuse(err, "mount",
                              "mount %s: it would show the host's %s filesystem, at %s; mount a "
                              "narrower folder",
                              name, mount->mnt_type, mount->mnt_dir);
    }
    return 0;
}

static int refuse_kernel_filesystems(const struct abx_blueprint *blueprint, sandbox_error *err)
{
    int status = 0;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return abx_fail_errno(err, "mount", "read /proc/self/mounts");
    for (struct mntent *mount; status == 0 && (mount = getmntent(mounts));)
        if (is_kernel_filesystem(mount->mnt_type))
            status = check_against(blueprint, mount, err);
    if (status == 0 && !feof(mounts))
        status = abx_fail_errno(err, "mount", "read /proc/self/mounts");
    endmntent(mounts);
    return status;
}

/* The namespace that maps one owner, kept because the next source often has the same. */
struct mapping {
    struct abx_ids owner;
    int namespace;
};

/* Makes what the source's owner owns look like the guest's, and the reverse for what it writes. */
static int map_owner(int mounts, const struct stat *source, const struct abx_ids *guest,
                     struct mapping *last)
{
    if (last->namespace < 0 || last->owner.uid != source->st_uid ||
        last->owner.gid != source->st_gid) {
        abx_close(&last->namespace);
        last->owner = (struct abx_ids){source->st_uid, source->st_gid, false};
        ABX_TRY(last->namespace = abx_mapping_namespace(&last->owner, guest));
    }
    return abx_change_mounts(
        mounts, AT_RECURSIVE,
        (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)last->namespace});
}

static bool anyone_may_read(mode_t mode)
{
    return (mode & S_IROTH) && (!S_ISDIR(mode) || (mode & S_IXOTH));
}

/* A root caller's guest is a stranger on the host, and can't even walk the path to its mounts. */
static int prepare_for_stranger(struct abx_blueprint *blueprint, size_t index,
                                const struct abx_ids *guest, struct mapping *last,
                                sandbox_error *err)
{
    const struct abx_mount_rule *rule = &blueprint->policy->mounts[index];
    const char *name = blueprint->policy->text + rule->host;
    int *source = &blueprint->sources->fd[index];
    struct stat status;
    if (fstat(*source, &status) < 0)
        return abx_fail_errno(err, "mount", "mount %s", name);

    int mounts = abx_clone_mounts(*source);
    if (mounts >= 0) {
        close(*source);
        *source = mounts;
        blueprint->detached[index] = true;
        if (map_owner(mounts, &status, guest, last) == 0)
            return 0;
    }
    if (errno != EINVAL && errno != EPERM)
        return abx_fail_errno(err, "mount", "mount %s: map its owner to the guest", name);
    if (!rule->writable && anyone_may_read(status.st_mode))
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, errno, "mount",
                    "mount %s: for a root caller a %s mount must be idmapped, which %s; use a "
                    "folder on ext4, XFS or Btrfs, or run as an ordinary user",
                    name, rule->writable ? "writable" : "private",
                    errno == EPERM ? "needs CAP_SYS_ADMIN" : "its filesystem doesn't support");
}

int abx_prepare_sources(struct abx_blueprint *blueprint, const struct abx_ids *guest,
                        sandbox_error *err)
{
    struct mapping last = {.namespace = -1};
    size_t count = blueprint->policy->mount_count;
    int status = count > 0 ? refuse_kernel_filesystems(blueprint, err) : 0;
    for (size_t i = 0; status == 0 && guest->uid != geteuid() && i < count; i++)
        status = prepare_for_stranger(blueprint, i, guest, &last, err);
    abx_close(&last.namespace);
    return status;
}
