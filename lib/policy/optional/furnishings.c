#include "policy/optional/furnishings.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/optional/python.h"
#include "policy/optional/rules.h"
#include "policy/policy.h"
#include "policy/text.h"
#include "wire/strings.h"

static bool is_shown(const struct abx_policy *policy, const struct abx_fds *sources,
                     const struct abx_mount *mount)
{
    for (size_t i = 0; i < policy->mount_count; i++) {
        struct stat wanted;
        struct stat there;
        const char *above = policy->text + policy->mounts[i].guest;
        if (!abx_path_within(mount->guest, above))
            continue;
        const char *rest = mount->guest + strlen(above);
        if (!rest[0] ||
            (stat(mount->host, &wanted) == 0 && fstatat(sources->fd[i], rest + 1, &there, 0) == 0 &&
             wanted.st_dev == there.st_dev && wanted.st_ino == there.st_ino))
            return true;
    }
    return false;
}

/* It comes after the caller's own mounts, and leaves out what those already show. */
int abx_add_python(struct abx_policy *policy, struct abx_fds *sources, struct abx_python *python,
                   const char *given, sandbox_error *err)
{
    ABX_TRY(abx_find_python(python, given, err));
    for (size_t at = 0; at < python->mounts.length;) {
        struct abx_mount mount = {.exact = true};
        at += (size_t)snprintf(mount.host, PATH_MAX, "%s", python->mounts.data + at) + 1;
        at += (size_t)snprintf(mount.guest, PATH_MAX, "%s", python->mounts.data + at) + 1;
        if (!is_shown(policy, sources, &mount))
            ABX_TRY(abx_add_mount(policy, sources, &mount, err));
    }
    return python->program[0] ? abx_add_text(policy, python->program, &policy->python, err) : 0;
}

int abx_add_workspace_link(struct abx_policy *policy, const char *given, sandbox_error *err)
{
    char path[PATH_MAX];
    if (policy->image)
        return abx_refuse(err, "workspace_link",
                          "workspace_link can't be made in an image; put the link in the image");
    bool fits = given[0] == '/' && snprintf(path, sizeof path, "%s", given) < PATH_MAX;
    if (fits)
        abx_normalise_path(path);
    if (!fits || !path[0])
        return abx_refuse(err, "workspace_link",
                          "workspace_link: '%.200s' must be an absolute path, such as /home/user",
                          given);
    return abx_add_text(policy, path, &policy->workspace_link, err);
}

int abx_list_mounts(const struct abx_policy *policy, const struct abx_fds *sources,
                    struct abx_outlook *outlook, sandbox_error *err)
{
    for (size_t i = policy->image != 0; i < policy->mount_count; i++) {
        char path[PATH_MAX];
        if (abx_path_of(sources->fd[i], path) < 0)
            return abx_fail_errno(err, "mount", "mount %s: find where it lies",
                                  policy->text + policy->mounts[i].host);
        if (!abx_strings_add(&outlook->mounts, path) ||
            !abx_strings_add(&outlook->mounts, policy->text + policy->mounts[i].guest))
            return abx_no_memory(err);
    }
    return 0;
}

/* Only named here. It is made if the landlock level is the one that starts. */
int abx_name_private_folder(struct abx_policy *policy, struct abx_outlook *outlook,
                            sandbox_error *err)
{
    char path[PATH_MAX + 64];
    char unique[ABX_RANDOM_DIGITS + 1];
    const char *base = secure_getenv("TMPDIR");
    if ((!base || base[0] != '/' || !realpath(base, path)) && !realpath("/tmp", path))
        (void)snprintf(path, sizeof path, "/tmp");
    size_t length = strlen(path);
    if (length > PATH_MAX / 2 || strchr(path, ':'))
        return abx_refuse(err, "isolation",
                          "TMPDIR is too long, or has a colon, which PATH can't hold");
    if (abx_random_digits(unique) < 0)
        return abx_fail_errno(err, "isolation", "name the sandbox's private folder");
    (void)snprintf(path + length, 32, "/agentbox-%s", unique);
    abx_normalise_path(path);
    ABX_TRY(abx_add_text(policy, path, &policy->private_folder, err));
    return asprintf(&outlook->workspace_in_place, "%s/" ABX_OWN_WORKSPACE, path) < 0
               ? abx_no_memory(err)
               : 0;
}

/* Each of a pool's sandboxes has a private folder of its own, by another name than the policy's. */
void abx_rename_folder(struct abx_outlook *outlook, const char *digits)
{
    char old[ABX_FOLDER_DIGITS];
    char *known = strrchr(outlook->workspace_in_place, '/') - sizeof old;
    memcpy(old, known, sizeof old);
    memcpy(known, digits, sizeof old);
    abx_replace_all(outlook->environment_in_place.data, outlook->environment_in_place.length, old,
                    digits, sizeof old);
}
