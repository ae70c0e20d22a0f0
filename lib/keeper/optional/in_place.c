#include "keeper/optional/in_place.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "confine/landlock.h"
#include "init/optional/folder.h"

#define cannot(err, step, ...) abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, step, __VA_ARGS__)

static int check_kernel(int abi, sandbox_error *err)
{
    char text[64];
    if (abi == 0)
        return cannot(err, "landlock",
                      "the landlock level needs Landlock, which this kernel has off or a seccomp "
                      "profile withholds; add landlock to the kernel's lsm= list");
    if (abi < ABX_SCOPED_ABI)
        return cannot(err, "landlock",
                      "the landlock level needs Linux 6.12: this kernel's Landlock (ABI %d) can't "
                      "keep a guest from signalling other processes%s",
                      abi, abi < 3 ? " or truncating their files" : "");
    if (abx_read_text_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof text) == 0 &&
        text[0] > '1')
        return cannot(err, "landlock",
                      "the landlock level reads the arguments of a guest's calls, and needs "
                      "kernel.yama.ptrace_scope to be 0 or 1");
    return 0;
}

static bool is_at(int source, const char *path)
{
    struct stat wanted;
    struct stat there;
    return fstat(source, &wanted) == 0 && stat(path, &there) == 0 &&
           wanted.st_dev == there.st_dev && wanted.st_ino == there.st_ino;
}

/* A Landlock rule holds for everything beneath its folder. */
static int check_mount(const struct abx_blueprint *blueprint, size_t index, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    const struct abx_mount_rule *rule = &policy->mounts[index];
    const char *name = policy->text + rule->host;
    char path[PATH_MAX];
    char other[PATH_MAX];
    if (abx_path_of(blueprint->sources.fd[index], path) < 0)
        return abx_fail_errno(err, "mount", "mount %s: find where it lies", name);
    if (!rule->implied && !is_at(blueprint->sources.fd[index], policy->text + rule->guest))
        return cannot(err, "mount",
                      "mount %s: the landlock level can't show it at another path, %s; leave that "
                      "out, and use guest_path",
                      name, policy->text + rule->guest);
    if (abx_path_within(policy->text + policy->private_folder, path))
        return cannot(err, "mount",
                      "mount %s: at the landlock level it would show other sandboxes' private "
                      "folders; mount a narrower one, or set TMPDIR",
                      name);
    if (abx_path_within(path, "/dev") && !abx_path_within(path, "/dev/shm"))
        return cannot(err, "mount", "mount %s: at the landlock level its devices would work", name);
    for (size_t i = 0; i < policy->mount_count && !rule->writable && !rule->implied; i++) {
        if (abx_path_of(blueprint->sources.fd[i], other) < 0)
            return abx_fail_errno(err, "mount", "mount %s: find where it lies", name);
        if (policy->mounts[i].writable && abx_path_within(path, other))
            return cannot(
                err, "mount",
                "mount %s: the landlock level can't keep it read-only inside the writable %s", name,
                other);
    }
    return 0;
}

/* Returns the first path that this user can't use, or NULL. */
static const char *find_unusable(const struct abx_blueprint *blueprint, const struct abx_ids *ids)
{
    static char base[PATH_MAX];
    const struct abx_policy *policy = blueprint->policy;
    (void)snprintf(base, sizeof base, "%s/../.", policy->text + policy->private_folder);
    abx_normalise_path(base);
    abx_look_as(ids);
    const char *found =
        faccessat(AT_FDCWD, base[0] ? base : "/", W_OK | X_OK, AT_EACCESS) < 0 ? base : NULL;
    for (size_t i = 0; i < policy->mount_count && !found; i++) {
        const struct abx_mount_rule *rule = &policy->mounts[i];
        const char *path = policy->text + (rule->implied ? rule->host : rule->guest);
        if (faccessat(AT_FDCWD, path, R_OK | (rule->writable ? W_OK : 0), AT_EACCESS) < 0)
            found = path;
    }
    int errnum = errno;
    abx_look_as(NULL);
    errno = errnum;
    return found;
}

/*
 * No mapping can lend a stranger the mounts here. So root's guest is the owner of the first
 * writable one, or else a stranger, and if that user can't use them all it is root, with no
 * capability.
 */
static int choose_ids(const struct abx_blueprint *blueprint, struct abx_ids *ids,
                      sandbox_error *err)
{
    const struct abx_ids own = {geteuid(), getegid(), false};
    struct stat status;
    int chosen = own.uid == 0 && (abx_capabilities() >> CAP_KILL & 1) ? abx_choose_ids(ids, err)
                                                                      : SANDBOX_ERR_UNAVAILABLE;
    if (chosen == SANDBOX_ERR_CAPACITY)
        return chosen;
    for (size_t i = blueprint->sources.count; chosen == 0 && i-- > 0;) {
        if (fstat(blueprint->sources.fd[i], &status) < 0)
            return abx_fail_errno(err, "mount", "find the owner of a mount");
        bool anyones =
            (status.st_mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH); /* as /dev/shm is */
        if (blueprint->policy->mounts[i].writable && !anyones)
            *ids = (struct abx_ids){
                status.st_uid, status.st_gid == 0 && status.st_uid != 0 ? ids->gid : status.st_gid,
                false};
    }
    if (chosen == 0 && !find_unusable(blueprint, ids))
        return 0;
    if (chosen == 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "mount", "see whether the guest can use its mounts");
    *ids = own;
    *err = (sandbox_error){0};
    const char *unusable = find_unusable(blueprint, ids);
    if (unusable)
        return abx_fail_errno(
            err, "mount",
            "at the landlock level the guest is user %u, with no capability, and can't use %s",
            ids->uid, unusable);
    return 0;
}

static int refuse_what_takes_mounts(const struct abx_policy *policy, sandbox_error *err)
{
    const char *option = policy->image               ? "image"
                         : policy->cow_count         ? "cow"
                         : policy->workspace_link    ? "workspace_link"
                         : policy->shield_count == 0 ? NULL
                         : policy->shields[0].hidden ? "hide"
                                                     : "read_only";
    return option
               ? cannot(
                     err, option,
                     "%s needs the namespaces level: at the landlock level nothing can be mounted",
                     option)
               : 0;
}

int abx_prepare_in_place(struct abx_blueprint *blueprint, struct abx_ids *ids, sandbox_error *err)
{
    const char *networked = blueprint->policy->listener_count > 0 ? "allow_hosts" : "trace_network";
    if (blueprint->policy->listener_count > 0 || blueprint->policy->traced)
        return cannot(err, networked,
                      "%s needs the namespaces level: at the landlock level the guest shares the "
                      "host's network, and so gets no socket for it",
                      networked);
    ABX_TRY(refuse_what_takes_mounts(blueprint->policy, err));
    ABX_TRY(check_kernel(blueprint->landlock_abi, err));
    for (size_t i = 0; i < blueprint->sources.count; i++)
        ABX_TRY(check_mount(blueprint, i, err));
    ABX_TRY(choose_ids(blueprint, ids, err));
    blueprint->uid = ids->uid;
    blueprint->gid = ids->gid;
    /* The keeper kills by number here, and must never hit a stranger. */
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        abx_keep_signals_inside(blueprint->landlock_abi) < 0)
        return abx_fail_errno(err, "landlock", "keep the keeper's signals inside the sandbox");
    return 0;
}

/* No namespace takes the guest's processes with init. They fall to the keeper, as their subreaper.
 */
bool abx_clear_in_place(struct abx_guest *guest)
{
    ABX_AUTO_FD proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct abx_view view = {proc >= 0 ? proc : guest->windows[ABX_WINDOW_PROC], getpid(), true};
    if (!abx_kill_children(&view, abx_after(ABX_QUICK_EXIT))) {
        abx_cgroup_release_cpu(&guest->cgroup);
        if (!abx_kill_children(&view, abx_after(ABX_SLOWEST_EXIT)))
            return false;
    }
    abx_look_as(&guest->ids);
    guest->folder_left = !abx_folder_remove(guest->policy);
    abx_look_as(NULL);
    return true;
}

/* Once init is killed, nobody would clear up after a keeper that dies. So init gets to go first. */
void abx_let_init_clear_up(const struct abx_guest *guest)
{
    if (shutdown(guest->channel, SHUT_WR) < 0 || guest->init < 0 ||
        abx_poll_one(guest->init, POLLIN, abx_after(ABX_QUICK_EXIT)) != 0)
        return;
    abx_cgroup_release_cpu(&guest->cgroup);
    abx_poll_one(guest->init, POLLIN, abx_after(ABX_SECOND));
}
