#include "policy/optional/shields.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "policy/text.h"

static const char *option_of(const struct abx_shield *shield)
{
    return shield->hidden ? "hide" : "read_only";
}

/* Keeps what is in a folder before that folder, after which it might be out of sight. */
static int add_shield(struct abx_policy *policy, struct abx_shield shield, const char *folder,
                      const char *given, sandbox_error *err)
{
    char path[PATH_MAX];
    const char *step = option_of(&shield);
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, given) >= sizeof path)
        return abx_refuse(err, step, "%s %.60s...: the path is too long", step, given);
    abx_normalise_path(path);
    if (!path[0] || !abx_path_within(path, folder) || abx_path_within(path, "/proc") ||
        abx_path_within(path, "/dev"))
        return abx_refuse(
            err, step, "%s %s: name something inside a mount, or inside the guest's system folders",
            step, given);
    if (policy->shield_count == ABX_MAX_SHIELDS)
        return abx_refuse(err, step,
                          "hide and read_only come to more than %d paths, with a relative one "
                          "counted for each mount",
                          ABX_MAX_SHIELDS);
    ABX_TRY(abx_add_text(policy, path, &shield.path, err));
    size_t at = policy->shield_count++;
    for (; at > 0 && strcmp(policy->text + policy->shields[at - 1].path, path) < 0; at--)
        policy->shields[at] = policy->shields[at - 1];
    policy->shields[at] = shield;
    return 0;
}

/* Where it is missing it stays as an optional one, since a pool's later sandboxes may find it. */
static int add_to_each_mount(struct abx_policy *policy, const struct abx_fds *sources,
                             struct abx_shield shield, const char *given, sandbox_error *err)
{
    bool found = shield.optional;
    for (size_t i = policy->image != 0; i < policy->mount_count; i++) {
        struct stat status;
        struct abx_shield here = shield;
        if (fstat(sources->fd[i], &status) == 0 && !S_ISDIR(status.st_mode))
            continue;
        bool absent = fstatat(sources->fd[i], given, &status, AT_SYMLINK_NOFOLLOW) < 0;
        if (absent && abx_is_shortage(errno))
            return abx_fail_errno(err, option_of(&shield), "%s %s", option_of(&shield), given);
        here.optional |= absent;
        found |= !here.optional;
        ABX_TRY(add_shield(policy, here, policy->text + policy->mounts[i].guest, given, err));
    }
    if (found)
        return 0;
    const char *step = option_of(&shield);
    return abx_fail(err, SANDBOX_ERR_POLICY, ENOENT, step,
                    "%s %s: no mounted folder has it at its top; if it may be missing, write -%s",
                    step, given, given);
}

static int add_list(struct abx_policy *policy, const struct abx_fds *sources,
                    const char *const *list, bool hidden, sandbox_error *err)
{
    for (; list && *list; list++) {
        struct abx_shield shield = {.hidden = hidden, .optional = **list == '-'};
        const char *given = *list + shield.optional;
        if (!given[0])
            return abx_refuse(err, option_of(&shield), "%s: a path is empty", option_of(&shield));
        if (strpbrk(given, "*?")) /* as an optional one, it would quietly protect nothing */
            return abx_refuse(err, option_of(&shield),
                              "%s %s: patterns aren't expanded; name each path", option_of(&shield),
                              given);
        ABX_TRY(given[0] == '/' ? add_shield(policy, shield, "", given, err)
                                : add_to_each_mount(policy, sources, shield, given, err));
    }
    return 0;
}

int abx_add_shields(struct abx_policy *policy, const struct abx_fds *sources,
                    const sandbox_options *options, sandbox_error *err)
{
    ABX_TRY(add_list(policy, sources, options->read_only, false, err));
    return add_list(policy, sources, options->hide, true, err);
}
