#include "keeper/optional/sources.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "ids/optional/namespaces.h"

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

/* Without privilege, an overlay can't be laid on a folder with another mount beneath it. */
static int check_submount(const struct abx_mount_rule *rule, const char *name, const char *path,
                          const struct mntent *mount, sandbox_error *err)
{
    if ((rule->cow || !rule->guest) && abx_path_within(mount->mnt_dir, path) &&
        strcmp(mount->mnt_dir, path) != 0)
        return abx_refuse(err, rule->cow ? "mount" : "image",
                          "%s %s: another filesystem is mounted beneath it, at %s, which an "
                          "overlay can't have; unmount that%s",
                          rule->cow ? "mount" : "image", name, mount->mnt_dir,
                          rule->cow ? ", or mount the folders beside it one by one" : "");
    return 0;
}

static int check_against(const struct abx_policy *policy, char *const *paths,
                         const struct mntent *mount, sandbox_error *err)
{
    bool is_kernels = is_kernel_filesystem(mount->mnt_type);
    for (size_t i = 0; i < policy->mount_count; i++) {
        const char *name = policy->text + policy->mounts[i].host;
        if (is_kernels && (abx_path_within(paths[i], mount->mnt_dir) ||
                           abx_path_within(mount->mnt_dir, paths[i])))
            return abx_refuse(err, "mount",
                              "mount %s: it would show the host's %s filesystem, at %s; mount a "
                              "narrower folder",
                              name, mount->mnt_type, mount->mnt_dir);
        ABX_TRY(check_submount(&policy->mounts[i], name, paths[i], mount, err));
    }
    return 0;
}

int abx_vet_sources(const struct abx_policy *policy, const struct abx_fds *sources,
                    sandbox_error *err)
{
    ABX_AUTO_FREE char *room = malloc(policy->mount_count * (size_t)PATH_MAX);
    char *paths[ABX_MAX_MOUNTS];
    for (size_t i = 0; i < policy->mount_count; i++)
        if (!room || abx_path_of(sources->fd[i], paths[i] = room + i * PATH_MAX) < 0)
            return abx_fail_errno(err, "mount", "mount %s: find where it lies",
                                  policy->text + policy->mounts[i].host);
    ABX_AUTO_FILE *mounts = fopen("/proc/self/mounts", "re");
    for (struct mntent *mount; mounts && (mount = getmntent(mounts));)
        ABX_TRY(check_against(policy, paths, mount, err));
    return mounts && feof(mounts) ? 0 : abx_fail_errno(err, "mount", "read /proc/self/mounts");
}

/* The namespace that maps one owner, kept because the next source often has the same. */
static struct {
    struct abx_ids owner, guest;
    int namespace;
} last = {.namespace = -1};

static int namespace_for(const struct abx_ids *owner, const struct abx_ids *guest)
{
    if (last.namespace < 0 || last.owner.uid != owner->uid || last.owner.gid != owner->gid ||
        last.guest.uid != guest->uid || last.guest.gid != guest->gid) {
        abx_close(&last.namespace);
        last.owner = *owner;
        last.guest = *guest;
        last.namespace = abx_mapping_namespace(owner, guest);
    }
    return last.namespace;
}

void abx_expect_owner(const struct abx_ids *owner, const struct abx_ids *guest)
{
    if (guest->uid != geteuid() && guest->uid != owner->uid)
        namespace_for(owner, guest);
}

/* Makes what the source's owner owns look like the guest's, and the reverse for what it writes. */
static int map_owner(int mounts, const struct stat *source, const struct abx_ids *guest)
{
    int namespace = namespace_for(&(struct abx_ids){source->st_uid, source->st_gid}, guest);
    ABX_TRY(namespace);
    return abx_change_mounts(
        mounts, AT_RECURSIVE,
        (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)namespace});
}

static bool anyone_may_read(mode_t mode)
{
    return (mode & S_IROTH) && (!S_ISDIR(mode) || (mode & S_IXOTH));
}

/* A root caller's guest is a stranger on the host, and can't even walk the path to its mounts. */
static int prepare_for_stranger(struct abx_blueprint *blueprint, size_t index,
                                const struct abx_ids *guest, struct abx_ids *owner,
                                sandbox_error *err)
{
    const struct abx_mount_rule *rule = &blueprint->policy->mounts[index];
    const char *name = blueprint->policy->text + rule->host;
    int *source = &blueprint->sources.fd[index];
    struct stat status;
    if (fstat(*source, &status) < 0)
        return abx_fail_errno(err, "mount", "mount %s", name);

    if (status.st_uid == guest->uid)
        return 0;

    int mounts = abx_clone_mounts(*source);
    if (mounts >= 0) {
        close(*source);
        *source = mounts;
        blueprint->detached[index] = true;
        if ((!rule->guest && anyone_may_read(status.st_mode)) ||
            map_owner(mounts, &status, guest) == 0)
            return 0;
    }
    if (errno != EINVAL && errno != EPERM)
        return abx_fail_errno(err, "mount", "mount %s: map its owner to the guest", name);
    if (!rule->writable && !rule->cow && anyone_may_read(status.st_mode))
        return 0;
    *owner = (struct abx_ids){status.st_uid, status.st_gid ?: guest->gid, false};
    return abx_fail(
        err, SANDBOX_ERR_UNAVAILABLE, errno, "mount",
        "mount %s: the guest is never root, so a %s mount of root's must be idmapped, which %s; "
        "give the "
        "folder to any other user, use one on ext4, XFS or Btrfs, or run as an ordinary user",
        name,
        rule->writable ? "writable"
        : rule->cow    ? "cow"
                       : "private",
        errno == EPERM ? "needs CAP_SYS_ADMIN" : "its filesystem doesn't support");
}

int abx_copy_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                     sandbox_error *err)
{
    abx_fds_close(&blueprint->sources);
    memset(blueprint->detached, 0, sizeof blueprint->detached);
    for (size_t i = 0; i < sources->count; i++) {
        abx_fds_add(&blueprint->sources, fcntl(sources->fd[i], F_DUPFD_CLOEXEC, 0));
        if (blueprint->sources.count == i)
            return abx_fail_errno(err, "mount", "hold the mounts' sources");
    }
    return 0;
}

/* If one can't be mapped, `*owner` is whose it is. */
static int lend_sources(struct abx_blueprint *blueprint, const struct abx_ids *guest,
                        struct abx_ids *owner, sandbox_error *err)
{
    int status = 0;
    for (size_t i = 0; status == 0 && guest->uid != geteuid() && i < blueprint->sources.count; i++)
        status = prepare_for_stranger(blueprint, i, guest, owner, err);
    abx_close(&last.namespace);
    return status;
}

int abx_prepare_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                        struct abx_ids *guest, sandbox_error *err)
{
    struct abx_ids owner = {0};
    int status = lend_sources(blueprint, guest, &owner, err);
    if (status != SANDBOX_ERR_UNAVAILABLE || owner.uid == 0 ||
        (err->errnum != EINVAL && err->errnum != EPERM))
        return status;
    *guest = owner;
    *err = (sandbox_error){0};
    ABX_TRY(abx_copy_sources(blueprint, sources, err));
    return lend_sources(blueprint, guest, &owner, err);
}
