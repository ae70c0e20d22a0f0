#include "policy/optional/rules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "policy/text.h"

static int refuse_source(const struct abx_mount *mount, sandbox_error *err)
{
    int errnum = errno;
    if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
        return abx_fail_errno(err, "mount", "mount %s", mount->host);
    const char *cause = errnum == ENOENT   ? "no such file or folder on the host"
                        : errnum == EACCES ? "this user lacks permission for it on the host"
                                           : abx_errno_text(errnum);
    return abx_fail(err, SANDBOX_ERR_POLICY, errnum, "mount", "mount %s: %s", mount->host, cause);
}

static int open_source(const struct abx_mount *mount, sandbox_error *err)
{
    char found[PATH_MAX];
    struct stat status;
    ABX_AUTO_FD source = open(mount->host, O_PATH | O_CLOEXEC);
    if (source < 0 || fstat(source, &status) < 0 ||
        (mount->exact && abx_path_of(source, found) < 0))
        return refuse_source(mount, err);
    if (mount->exact && strcmp(found, mount->host) != 0)
        return abx_refuse(err, "mount", "mount %s: it changed as it was being opened", mount->host);
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return abx_refuse(err, "mount",
                          "mount %s: only folders and regular files can be mounted; a socket, "
                          "FIFO or device would be a door to the host",
                          mount->host);

    if (mount->mode == SANDBOX_MOUNT_COW && !S_ISDIR(status.st_mode))
        return abx_refuse(err, "mount", "mount %s: only a folder can be mounted cow", mount->host);

    int rights =
        (S_ISDIR(status.st_mode) ? X_OK : R_OK) | (mount->mode == SANDBOX_MOUNT_RW ? W_OK : 0);
    if (faccessat(source, "", rights, AT_EMPTY_PATH | AT_EACCESS) < 0)
        return refuse_source(mount, err);
    return abx_take_fd(&source);
}

/* No file of the host's may have two sets of changes. */
static int add_real_path(struct abx_policy *policy, struct abx_mount_rule *rule, int source,
                         sandbox_error *err)
{
    char path[PATH_MAX];
    const char *name = policy->text + rule->host;
    if (abx_path_of(source, path) < 0)
        return abx_fail_errno(err, "mount", "mount %s: find where it lies", name);
    for (size_t i = 0; i < policy->mount_count; i++) {
        const char *other = policy->text + policy->mounts[i].cow;
        if (other[0] && (abx_path_within(path, other) || abx_path_within(other, path)))
            return abx_refuse(err, "mount",
                              "mount %s: it overlaps %s on the host, and both are cow; mount just "
                              "the outer one so",
                              name, other);
    }
    policy->cow_count++;
    return abx_add_text(policy, path, &rule->cow, err);
}

/* Keeps the rules sorted by the guest's path, which puts each folder before what is beneath it. */
int abx_add_mount(struct abx_policy *policy, struct abx_fds *sources, const struct abx_mount *mount,
                  sandbox_error *err)
{
    struct abx_mount_rule rule = {.writable = mount->mode == SANDBOX_MOUNT_RW,
                                  .implied = mount->exact};
    size_t at = 0;
    if (policy->mount_count == ABX_MAX_MOUNTS)
        return abx_refuse(err, "mount",
                          "with volumes, `image` and `python` there are more than %d mounts",
                          ABX_MAX_MOUNTS);
    for (; at < policy->mount_count; at++) {
        int order = strcmp(mount->guest, policy->text + policy->mounts[at].guest);
        if (order == 0)
            return abx_refuse(err, "mount", "mount %s: %s is already mounted at %s", mount->host,
                              policy->text + policy->mounts[at].host, mount->guest);
        if (order < 0)
            break;
    }
    ABX_TRY(abx_add_text(policy, mount->host, &rule.host, err));
    if (mount->guest[0])
        ABX_TRY(abx_add_text(policy, mount->guest, &rule.guest, err));
    ABX_AUTO_FD source = open_source(mount, err);
    ABX_TRY(source);
    if (mount->mode == SANDBOX_MOUNT_COW)
        ABX_TRY(add_real_path(policy, &rule, source, err));

    for (size_t i = policy->mount_count; i > at; i--) {
        policy->mounts[i] = policy->mounts[i - 1];
        sources->fd[i] = sources->fd[i - 1];
    }
    policy->mounts[at] = rule;
    sources->fd[at] = abx_take_fd(&source);
    sources->count = ++policy->mount_count;
    return 0;
}

int abx_add_mounts(struct abx_policy *policy, struct abx_fds *sources,
                   const sandbox_options *options, sandbox_error *err)
{
    if (!options->mounts)
        return abx_refuse(err, "mount", "mounts is NULL, but mount_count isn't zero");
    if (options->mount_count > ABX_MAX_MOUNTS)
        return abx_refuse(err, "mount", "there are %zu mounts; a sandbox takes at most %d",
                          options->mount_count, ABX_MAX_MOUNTS);
    for (size_t i = 0; i < options->mount_count; i++) {
        struct abx_mount mount;
        const void *given = (const char *)options->mounts + i * options->mounts->size;
        ABX_TRY(abx_read_mount(&mount, given, err));
        ABX_TRY(abx_add_mount(policy, sources, &mount, err));
    }
    return 0;
}

/* A guest that could write there could forge its records, its budget or its changes. */
int abx_keep_from_guest(const struct abx_policy *policy, const struct abx_fds *sources,
                        const char *option, const char *path, bool any, sandbox_error *err)
{
    char mount[PATH_MAX];
    for (size_t i = 0; i < policy->mount_count; i++) {
        bool writable = policy->mounts[i].writable;
        if (!writable && !any)
            continue;
        if (abx_path_of(sources->fd[i], mount) < 0)
            return abx_fail_errno(err, "mount", "find where a mount lies");
        if (abx_path_within(path, mount))
            return abx_refuse(err, option,
                              "%s: the guest could %s %s through the mount %s; put it elsewhere",
                              option, writable ? "rewrite" : "lock", path, mount);
    }
    return 0;
}

/* Before it is opened, since an earlier guest may have left a link in its place. */
int abx_keep_way_from_guest(const struct abx_policy *policy, const struct abx_fds *sources,
                            const char *option, const char *path, sandbox_error *err)
{
    char written[PATH_MAX];
    char real[PATH_MAX];
    bool writable = false;
    for (size_t i = 0; i < policy->mount_count; i++)
        writable |= policy->mounts[i].writable;
    for (const char *end = path; writable && end; end = strchr(end + 1, '/')) {
        (void)snprintf(written, sizeof written, "%.*s%s.", (int)(end - path), path,
                       end > path || path[0] == '/' ? "/" : "");
        bool leaving = strncmp(end + (*end == '/'), "../", 3) == 0;
        if (!leaving && realpath(written, real))
            ABX_TRY(abx_keep_from_guest(policy, sources, option, real, false, err));
    }
    return 0;
}
