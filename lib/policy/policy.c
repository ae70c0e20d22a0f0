#include "policy/policy.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/environment.h"
#include "policy/optional/kernel.h"
#include "policy/optional/levels.h"
#include "policy/optional/modules.h"
#include "policy/optional/network.h"
#include "policy/optional/python.h"
#include "policy/optional/records.h"
#include "policy/optional/rules.h"
#include "policy/optional/shields.h"
#include "policy/optional/stored.h"
#include "policy/options.h"
#include "policy/text.h"
#include "wire/strings.h"

static bool is_among(const char *name, size_t length, const char *const *names)
{
    for (; *names; names++)
        if (strlen(*names) == length && strncmp(name, *names, length) == 0)
            return true;
    return false;
}

static bool looks_like_a_project(void)
{
    static const char *const marks[] = {
        ".env",    ".git",          "pyproject.toml", "requirements.txt",
        "Gemfile", "composer.json", "package.json",   "go.mod"};
    for (size_t i = 0; i < ABX_COUNT(marks); i++)
        if (access(marks[i], F_OK) == 0)
            return true;
    return false;
}

/*
 * An application installed under /usr keeps its secrets beside it, so the one that the caller works
 * in is hidden. Among the system's programs and libraries it has to look like one, or a caller in
 * /usr/lib/python3 would break the guest's Python.
 */
static int hide_project(struct abx_policy *policy, sandbox_error *err)
{
    static const char *const code_folders[] = {"bin", "sbin",  "include", "libexec",
                                               "lib", "lib64", "lib32",   NULL};
    char path[PATH_MAX];
    if (!getcwd(path, sizeof path) || !abx_path_within(path, "/usr") ||
        abx_path_within(path, "/usr/local/go"))
        return 0;
    char *name = path + strlen(abx_path_within(path, "/usr/local") ? "/usr/local" : "/usr");
    if (*name++ == '\0')
        return 0;

    size_t length = strcspn(name, "/");
    bool in_code = is_among(name, length, code_folders);
    if (!in_code && !is_among(name, length, (const char *[]){"share", NULL}))
        name[length] = '\0'; /* all of /usr/local/app */
    else if (!name[length] || (in_code && !looks_like_a_project()))
        return 0;
    return abx_add_text(policy, path, &policy->hidden_folder, err);
}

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
static int add_python(struct abx_policy *policy, struct abx_fds *sources, struct abx_python *python,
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

static int add_workspace_link(struct abx_policy *policy, const char *given, sandbox_error *err)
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

static int keep_cwd(struct abx_outlook *outlook, const char *given, sandbox_error *err)
{
    if (!given[0] || strnlen(given, PATH_MAX) == PATH_MAX)
        return abx_refuse(err, "cwd", "cwd is empty, or longer than %d bytes", PATH_MAX - 1);
    return abx_strings_add(&outlook->cwd, given) ? 0 : abx_no_memory(err);
}

/* Only named here. It is made if the landlock level is the one that starts. */
static int name_private_folder(struct abx_policy *policy, struct abx_outlook *outlook,
                               sandbox_error *err)
{
    char path[PATH_MAX + 64];
    unsigned long long unique = 0;
    const char *base = secure_getenv("TMPDIR");
    if ((!base || base[0] != '/' || !realpath(base, path)) && !realpath("/tmp", path))
        (void)snprintf(path, sizeof path, "/tmp");
    size_t length = strlen(path);
    if (length > PATH_MAX / 2 || strchr(path, ':'))
        return abx_refuse(err, "isolation",
                          "TMPDIR is too long, or has a colon, which PATH can't hold");
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        return abx_fail_errno(err, "isolation", "name the sandbox's private folder");
    (void)snprintf(path + length, 32, "/agentbox-%016llx", unique);
    abx_normalise_path(path);
    ABX_TRY(abx_add_text(policy, path, &policy->private_folder, err));
    return asprintf(&outlook->workspace_in_place, "%s/" ABX_OWN_WORKSPACE, path) < 0
               ? abx_no_memory(err)
               : 0;
}

static int list_mounts(const struct abx_policy *policy, const struct abx_fds *sources,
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

static int furnish(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                   const sandbox_options *options, const struct abx_root *root, sandbox_error *err)
{
    ABX_CLEANUP(abx_python_free) struct abx_python python = {0};
    ABX_TRY(root ? abx_add_root(policy, sources, outlook, options, root, err)
                 : hide_project(policy, err));
    ABX_TRY(abx_add_mounts(policy, sources, options, err));
    ABX_TRY(abx_add_volumes(policy, sources, outlook, options, err));
    ABX_TRY(abx_check_level_mounts(policy, err));
    ABX_TRY(abx_add_shields(policy, sources, options, err));
    if (options->workspace_link)
        ABX_TRY(add_workspace_link(policy, options->workspace_link, err));
    if (options->python)
        ABX_TRY(add_python(policy, sources, &python, options->python, err));
    ABX_TRY(list_mounts(policy, sources, outlook, err));
    if (options->isolation == SANDBOX_ISOLATION_WASM)
        ABX_TRY(abx_add_wasm(policy, sources, &outlook->wasm, &outlook->folders, options, err));
    ABX_TRY(abx_add_kernel(policy, sources, outlook, options, err));
    ABX_TRY(root ? abx_make_image_environment(&outlook->environment, root->environment,
                                              options->env, err)
                 : abx_make_environment(&outlook->environment, &python, NULL, options->env, err));
    if (options->isolation != SANDBOX_ISOLATION_LANDLOCK &&
        options->isolation != SANDBOX_ISOLATION_AUTO)
        return 0;
    ABX_TRY(name_private_folder(policy, outlook, err));
    return abx_make_environment(&outlook->environment_in_place, &python,
                                policy->text + policy->private_folder, options->env, err);
}

static bool copy_buffer(struct abx_buffer *copy, const struct abx_buffer *buffer)
{
    return buffer->length == 0 || abx_buffer_add(copy, buffer->data, buffer->length);
}

bool abx_outlook_copy(struct abx_outlook *copy, const struct abx_outlook *outlook)
{
    copy->holds = abx_holds_share(outlook->holds);
    if (outlook->wasm && !(copy->wasm = malloc(sizeof *copy->wasm)))
        return false;
    if (outlook->wasm)
        *copy->wasm = *outlook->wasm;
    return copy_buffer(&copy->modules, &outlook->modules) &&
           copy_buffer(&copy->folders, &outlook->folders) &&
           copy_buffer(&copy->cwd, &outlook->cwd) && copy_buffer(&copy->mounts, &outlook->mounts) &&
           copy_buffer(&copy->environment, &outlook->environment) &&
           copy_buffer(&copy->environment_in_place, &outlook->environment_in_place) &&
           (!outlook->workspace_in_place ||
            (copy->workspace_in_place = strdup(outlook->workspace_in_place)));
}

void abx_outlook_free(struct abx_outlook *outlook)
{
    abx_buffer_free(&outlook->modules);
    abx_holds_drop(outlook->holds);
    abx_buffer_free(&outlook->cwd);
    abx_buffer_free(&outlook->mounts);
    abx_buffer_free(&outlook->environment);
    abx_buffer_free(&outlook->environment_in_place);
    abx_buffer_free(&outlook->folders);
    free(outlook->wasm);
    free(outlook->workspace_in_place);
}

int abx_make_policy(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                    const sandbox_options *options, const sandbox_pool_options *pool,
                    const struct abx_root *root, const struct abx_tag *tag, sandbox_error *err)
{
    memset(policy, 0, offsetof(struct abx_policy, text) + 1);
    policy->type = ABX_POLICY;
    policy->text_length = 1;
    policy->tag = *tag;
    policy->require = options->require;
    policy->isolation = (uint32_t)options->isolation;
    policy->explain = options->explain != 0;
    policy->pool_size = pool ? (uint32_t)pool->pool_size : 0;
    policy->preloads = pool && pool->preload;
    policy->limits = (struct abx_limits){
        .memory = options->memory,
        .millicpus = abx_scaled(options->cpus, 1000),
        .pids = options->pids,
        .open_files = options->open_files,
        .scratch_size = options->scratch_size,
        .tmp_size = options->tmp_size,
        .lifetime = abx_from_seconds(options->lifetime),
    };

    if (options->cgroup_parent && options->cgroup_parent[0] != '/')
        return abx_refuse(
            err, "cgroup_parent",
            "cgroup_parent: '%s' must be an absolute path, such as /sys/fs/cgroup/app",
            options->cgroup_parent);
    if (options->cgroup_parent)
        ABX_TRY(abx_add_text(policy, options->cgroup_parent, &policy->cgroup_parent, err));
    if (options->cwd)
        ABX_TRY(keep_cwd(outlook, options->cwd, err));
    ABX_TRY(abx_list_modules(&outlook->modules, options, pool ? pool->preload : NULL, err));
    ABX_TRY(furnish(policy, sources, outlook, options, root, err));
    ABX_TRY(abx_add_network(policy, sources, options, err));
    ABX_TRY(abx_add_records(policy, sources, options, err));
    return options->changes
               ? abx_add_changes_folder(policy, sources, outlook, options->changes, err)
               : 0;
}
