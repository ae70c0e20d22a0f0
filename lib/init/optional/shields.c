#include "init/optional/shields.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/optional/mounts.h"
#include "init/tree.h"

#define EMPTY_FILE "empty-file"
#define EMPTY_FOLDER "empty-folder"

/* Attaches a read-only copy of the mounts at `source`. */
static int bind_read_only(int source, int target)
{
    ABX_AUTO_FD copy = source < 0 ? -1 : abx_clone_mounts(source);
    ABX_TRY(copy);
    ABX_TRY(
        abx_change_mounts(copy, AT_RECURSIVE, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}));
    return abx_attach_mounts(copy, target);
}

/* The length of the path of the mount in which `path` lies, if the guest can write there, or 0. */
static size_t changeable_from(const struct abx_policy *policy, const char *path)
{
    for (size_t i = policy->mount_count; i-- > 0;) {
        const struct abx_mount_rule *rule = &policy->mounts[i];
        if (abx_path_within(path, policy->text + rule->guest))
            return rule->writable || rule->cow ? strlen(policy->text + rule->guest) : 0;
    }
    return 0;
}

/*
 * By renaming a folder above the path, a guest could put another file there, or move this one to
 * where the next sandbox doesn't hide it. The kernel renames no folder that is a mount point
 * anywhere in the namespace, so each becomes one, out of sight, where it splits no mount in two.
 */
static int pin_folder(const char *path, int stage, int empty, unsigned *pins)
{
    char name[32];
    (void)snprintf(name, sizeof name, "pin-%u", (*pins)++);
    ABX_TRY(mkdirat(stage, name, 0700));
    ABX_AUTO_FD place = openat(stage, name, O_PATH | O_CLOEXEC);
    ABX_AUTO_FD folder = place < 0 ? -1 : abx_open_in_root(path, RESOLVE_NO_SYMLINKS);
    ABX_AUTO_FD copy = folder < 0 ? -1 : abx_clone_mounts(folder);
    ABX_TRY(copy);
    ABX_TRY(abx_attach_mounts(copy, place));
    return bind_read_only(empty, copy);
}

static int raise_one(const struct abx_policy *policy, const struct abx_shield *shield, int target,
                     int stage, unsigned *pins)
{
    char above[PATH_MAX];
    struct stat status;
    const char *path = policy->text + shield->path;
    size_t top = changeable_from(policy, path);
    ABX_AUTO_FD folder = openat(stage, EMPTY_FOLDER, O_PATH | O_CLOEXEC);
    ABX_AUTO_FD file = openat(stage, EMPTY_FILE, O_PATH | O_CLOEXEC);
    ABX_TRY(fstat(target, &status));
    for (const char *end = path + top; top > 0 && *end && (end = strchr(end + 1, '/'));) {
        (void)snprintf(above, sizeof above, "%.*s", (int)(end - path), path);
        ABX_TRY(pin_folder(above, stage, folder, pins));
    }
    return bind_read_only(!shield->hidden           ? target
                          : S_ISDIR(status.st_mode) ? folder
                                                    : file,
                          target);
}

int abx_raise_shields(const struct abx_policy *policy, int stage, sandbox_error *err)
{
    unsigned pins = 0;
    if (mkdirat(stage, EMPTY_FOLDER, 0555) < 0 || mknodat(stage, EMPTY_FILE, S_IFREG | 0444, 0) < 0)
        return abx_fail_errno(err, "hide", "make what hidden paths are shown as");
    for (const struct abx_shield *shield = policy->shields;
         shield < policy->shields + policy->shield_count; shield++) {
        const char *step = shield->hidden ? "hide" : "read_only";
        const char *path = policy->text + shield->path;
        ABX_AUTO_FD target = abx_open_in_root(path, RESOLVE_NO_SYMLINKS);
        bool missing = target < 0 && (errno == ENOENT || errno == ENOTDIR);
        if (missing && shield->optional)
            continue;
        if (missing)
            return abx_fail(err, SANDBOX_ERR_POLICY, ENOENT, step,
                            "%s %s: the guest has no such path; if it may be missing, write -%s",
                            step, path, path);
        if (target < 0 && errno == ELOOP)
            return abx_refuse(err, step,
                              "%s %s: it is, or leads through, a symbolic link, which a guest "
                              "could go around; name what that leads to",
                              step, path);
        if (target < 0 || raise_one(policy, shield, target, stage, &pins) < 0)
            return abx_fail_errno(err, step, "%s %s", step, path);
    }
    return 0;
}
