#include "policy/policy.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/environment.h"
#include "policy/optional/furnishings.h"
#include "policy/optional/holds.h"
#include "policy/optional/kernel.h"
#include "policy/optional/labels.h"
#include "policy/optional/levels.h"
#include "policy/optional/modules.h"
#include "policy/optional/network.h"
#include "policy/optional/python.h"
#include "policy/optional/records.h"
#include "policy/optional/rules.h"
#include "policy/optional/shields.h"
#include "policy/optional/stored.h"
#include "policy/optional/wasm.h"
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

static int keep_cwd(struct abx_outlook *outlook, const char *given, sandbox_error *err)
{
    if (!given[0] || strnlen(given, PATH_MAX) == PATH_MAX)
        return abx_refuse(err, "cwd", "cwd is empty, or longer than %d bytes", PATH_MAX - 1);
    return abx_strings_add(&outlook->cwd, given) ? 0 : abx_no_memory(err);
}

static int furnish(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                   const sandbox_options *options, const struct abx_root *root, sandbox_error *err)
{
    ABX_CLEANUP(abx_python_free) struct abx_python python = {0};
    ABX_TRY(root ? abx_add_root(policy, sources, outlook, options, root, err)
                 : hide_project(policy, err));
    if (options->mount_count > 0)
        ABX_TRY(abx_add_mounts(policy, sources, options, err));
    if (options->volumes)
        ABX_TRY(abx_add_volumes(policy, sources, outlook, options, err));
    if (options->isolation != SANDBOX_ISOLATION_NAMESPACES)
        ABX_TRY(abx_check_level_mounts(policy, err));
    if (options->hide || options->read_only)
        ABX_TRY(abx_add_shields(policy, sources, options, err));
    if (options->workspace_link)
        ABX_TRY(abx_add_workspace_link(policy, options->workspace_link, err));
    if (options->python)
        ABX_TRY(abx_add_python(policy, sources, &python, options->python, err));
    if (policy->mount_count > 0)
        ABX_TRY(abx_list_mounts(policy, sources, outlook, err));
    if (options->isolation == SANDBOX_ISOLATION_WASM)
        ABX_TRY(abx_add_wasm(policy, sources, &outlook->wasm, &outlook->folders, options, err));
    if (abx_is_virtual(options->isolation))
        ABX_TRY(abx_add_kernel(policy, sources, outlook, options, err));
    ABX_TRY(root ? abx_make_image_environment(&outlook->environment, root->environment,
                                              options->env, err)
                 : abx_make_environment(&outlook->environment, &python, NULL, options->env, err));
    if (options->isolation != SANDBOX_ISOLATION_LANDLOCK &&
        options->isolation != SANDBOX_ISOLATION_AUTO)
        return 0;
    ABX_TRY(abx_name_private_folder(policy, outlook, err));
    return abx_make_environment(&outlook->environment_in_place, &python,
                                policy->text + policy->private_folder, options->env, err);
}

void abx_outlook_free(struct abx_outlook *outlook)
{
    abx_buffer_free(&outlook->modules);
    if (outlook->holds)
        abx_holds_drop(outlook->holds);
    abx_buffer_free(&outlook->cwd);
    abx_buffer_free(&outlook->mounts);
    abx_buffer_free(&outlook->environment);
    abx_buffer_free(&outlook->environment_in_place);
    abx_buffer_free(&outlook->folders);
    free(outlook->wasm);
    free(outlook->workspace_in_place);
}

static bool has_tenant_terms(const sandbox_options *options)
{
    return options->tenant_memory || options->tenant_cpus > 0 || options->tenant_pids ||
           options->tenant_cpu_weight || options->tenant_memory_reservation ||
           options->tenant_sandboxes || options->tenant_cpu_budget > 0 ||
           options->tenant_exec_budget;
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
    policy->max_connections = options->max_connections;
    policy->max_traffic = options->max_traffic;
    policy->traced = options->trace_network != 0;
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
    if (pool || options->allow_imports || options->block_imports || options->restrict_builtins)
        ABX_TRY(abx_list_modules(&outlook->modules, options, pool ? pool->preload : NULL, err));
    else if (!abx_buffer_add(&outlook->modules, ABX_NO_MODULES, sizeof ABX_NO_MODULES))
        return abx_no_memory(err);
    ABX_TRY(furnish(policy, sources, outlook, options, root, err));
    if (options->allow_host_count > 0 || options->upstream_proxy || options->upstream_resolves)
        ABX_TRY(abx_add_network(policy, sources, options, err));
    if (options->tenant || has_tenant_terms(options) || options->audit || options->audit_fd ||
        options->state_folder)
        ABX_TRY(abx_add_records(policy, sources, options, err));
    return options->changes
               ? abx_add_changes_folder(policy, sources, outlook, options->changes, err)
               : 0;
}

int abx_make_tag(struct abx_tag *tag, const sandbox_options *options, sandbox_error *err)
{
    if (abx_random_digits(tag->id) < 0)
        return abx_fail_errno(err, "create", "choose the sandbox's id");
    if (options->labels || options->tenant)
        return abx_write_labels(tag, options, err);
    memcpy(tag->labels, "{}", sizeof "{}");
    return 0;
}
