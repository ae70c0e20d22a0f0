#include "policy/optional/wasm.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "policy/optional/rules.h"
#include "policy/optional/runtimes.h"
#include "store/code.h"
#include "store/folder.h"
#include "wire/strings.h"
#include "wire/wasi.h"

#define MOST_LINKS 40

static const char *const scratch_folders[] = {ABX_WORKSPACE, ABX_GUEST_HOME, "/tmp", "/var/tmp"};

/* A file is shown by way of its folder. These two would show /proc and the devices with it. */
static int add_folder_of(struct abx_buffer *folders, const char *guest, int source,
                         sandbox_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    if (fstat(source, &status) < 0)
        return abx_fail_errno(err, "mount", "mount at %s", guest);
    (void)snprintf(path, sizeof path, "%s", guest);
    if (!S_ISDIR(status.st_mode))
        *strrchr(path, '/') = '\0';
    if (path[0] && strcmp(path, "/dev") != 0)
        return abx_strings_add(folders, path) ? 0 : abx_no_memory(err);
    if (strcmp(strrchr(guest, '.') ?: "", ".wasm") == 0) /* which only has to be run */
        return 0;
    return abx_refuse(err, "mount",
                      "mount at %s: the wasm level can't show a file in %s; give it a folder, as "
                      "in /data%s",
                      guest, path[0] ? path : "/", strrchr(guest, '/'));
}

static bool is_covered(const struct abx_buffer *all, const char *path)
{
    for (const char *other = all->data; other < all->data + all->length; other += strlen(other) + 1)
        if (abx_path_within(path, other) && (other < path || strcmp(other, path) != 0))
            return true;
    return false;
}

static bool is_mount_point(const struct abx_policy *policy, const char *path)
{
    for (size_t i = 0; i < policy->mount_count; i++)
        if (strcmp(policy->text + policy->mounts[i].guest, path) == 0)
            return true;
    return false;
}

static bool holds_writable(const struct abx_policy *policy, const char *path)
{
    bool found =
        policy->workspace_link && abx_path_within(policy->text + policy->workspace_link, path);
    for (size_t i = 0; i < ABX_COUNT(scratch_folders); i++)
        found |= abx_path_within(scratch_folders[i], path) &&
                 !is_mount_point(policy, scratch_folders[i]);
    for (size_t i = 0; i < policy->mount_count; i++)
        found |= (policy->mounts[i].writable || policy->mounts[i].cow) &&
                 abx_path_within(policy->text + policy->mounts[i].guest, path);
    return found;
}

/* A guest could put a link to /proc in the place of a folder that lies within another. */
static bool add_outermost(struct abx_buffer *folders, const struct abx_buffer *all,
                          const struct abx_policy *policy)
{
    bool added = true;
    for (const char *path = all->data; path < all->data + all->length; path += strlen(path) + 1) {
        char mark = holds_writable(policy, path) ? ABX_FOLDER_WRITABLE : ABX_FOLDER_READ_ONLY;
        if (!is_covered(all, path))
            added &= abx_buffer_add(folders, &mark, 1) && abx_strings_add(folders, path);
    }
    return added;
}

static int list_folders(struct abx_buffer *folders, const struct abx_policy *policy,
                        const struct abx_fds *sources, sandbox_error *err)
{
    ABX_AUTO_BUFFER all = {0};
    bool added =
        !policy->workspace_link || abx_strings_add(&all, policy->text + policy->workspace_link);
    for (size_t i = 0; i < ABX_COUNT(scratch_folders); i++)
        added &= abx_strings_add(&all, scratch_folders[i]);
    for (size_t i = 0; i < policy->mount_count; i++)
        ABX_TRY(add_folder_of(&all, policy->text + policy->mounts[i].guest, sources->fd[i], err));
    return added && add_outermost(folders, &all, policy) ? 0 : abx_no_memory(err);
}

/* The caller may have moved to another folder by the time that it is used. */
static void make_absolute(char out[PATH_MAX], const char *path)
{
    char here[PATH_MAX] = "";
    if (!path || (path[0] != '/' && !getcwd(here, sizeof here)) ||
        snprintf(out, PATH_MAX, "%s%s%s", here, here[0] ? "/" : "", path) >= PATH_MAX)
        out[0] = '\0';
}

static int place_cache(struct abx_wasm *wasm, const struct abx_policy *policy,
                       const struct abx_fds *sources, const sandbox_options *options,
                       sandbox_error *err)
{
    char path[PATH_MAX + sizeof ABX_CODE_STORE + 2];
    if (abx_name_data_folder(path, options->data_folder, options->data_folder ? err : NULL) < 0)
        return options->data_folder ? SANDBOX_ERR_POLICY : 0;
    make_absolute(wasm->data_folder, path);
    make_absolute(wasm->state_folder, options->state_folder);
    make_absolute(wasm->cgroup_parent, options->cgroup_parent);
    (void)snprintf(wasm->tenant, sizeof wasm->tenant, "%s", options->tenant ?: "");
    (void)snprintf(path, sizeof path, "%s/" ABX_CODE_STORE "/", wasm->data_folder);
    return abx_keep_way_from_guest(policy, sources, "data_folder", path, err);
}

/* If `path` is a link, it becomes the link's target. */
static bool follow_link(char path[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length <= 0)
        return false;
    target[length] = '\0';
    const char *slash = strrchr(path, '/');
    size_t kept = target[0] != '/' && slash ? (size_t)(slash + 1 - path) : 0;
    (void)snprintf(path + kept, PATH_MAX - kept, "%s", target);
    return true;
}

/*
 * Makes `path` real. A guest that could rewrite a runtime would run natively in every later
 * sandbox, and one that could leave a link on the way to it would be shown any file of the host's.
 */
static int resolve_runtime(const struct abx_policy *policy, const struct abx_fds *sources,
                           char path[PATH_MAX], sandbox_error *err)
{
    char way[PATH_MAX];
    (void)snprintf(way, sizeof way, "%s", path);
    if (!realpath(way, path))
        return abx_fail_errno(err, "isolation", "look at %s", way);
    ABX_TRY(abx_keep_from_guest(policy, sources, "mount", path, false, err));
    int links = 0;
    do
        ABX_TRY(abx_keep_way_from_guest(policy, sources, "mount", way, err));
    while (links++ < MOST_LINKS && follow_link(way));
    return 0;
}

static int add_runtime(struct abx_policy *policy, struct abx_fds *sources, const char *host,
                       const char *guest, sandbox_error *err)
{
    struct abx_mount mount = {.exact = true};
    (void)snprintf(mount.host, sizeof mount.host, "%s", host);
    (void)snprintf(mount.guest, sizeof mount.guest, "%s", guest);
    return abx_add_mount(policy, sources, &mount, err);
}

static int add_wasmtime(struct abx_wasm *wasm, struct abx_policy *policy, struct abx_fds *sources,
                        sandbox_error *err)
{
    struct stat file;
    if (abx_find_runtime(ABX_PART_WASMTIME, wasm->data_folder, wasm->library, &wasm->no_modules) <
        0)
        return 0;
    ABX_TRY(resolve_runtime(policy, sources, wasm->library, err));
    if (stat(wasm->library, &file) < 0)
        return abx_fail_errno(err, "isolation", "look at %s", wasm->library);
    const uint64_t edition[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size,
                                (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec};
    memcpy(wasm->edition, edition, sizeof wasm->edition);
    return add_runtime(policy, sources, wasm->library, ABX_WASMTIME, err);
}

/* The system's own Node stays where it is, since it may find its libraries from there. */
static int add_pyodide(struct abx_wasm *wasm, struct abx_policy *policy, struct abx_fds *sources,
                       sandbox_error *err)
{
    char folder[PATH_MAX];
    if (abx_find_runtime(ABX_PART_NODE, wasm->data_folder, wasm->node, &wasm->no_cells) < 0 ||
        abx_find_runtime(ABX_PART_PYODIDE, wasm->data_folder, folder, &wasm->no_cells) < 0) {
        memcpy(wasm->node, ABX_NODE, sizeof ABX_NODE); /* so a pool's attempts fail at once */
        return 0;
    }
    ABX_TRY(resolve_runtime(policy, sources, wasm->node, err));
    ABX_TRY(resolve_runtime(policy, sources, folder, err));
    if (!abx_path_within(wasm->node, "/usr/bin") &&
        !abx_path_within(wasm->node, "/usr/local/bin")) {
        ABX_TRY(add_runtime(policy, sources, wasm->node, ABX_NODE, err));
        memcpy(wasm->node, ABX_NODE, sizeof ABX_NODE);
    }
    return add_runtime(policy, sources, folder, ABX_PYODIDE, err);
}

int abx_add_wasm(struct abx_policy *policy, struct abx_fds *sources, struct abx_wasm **wasm,
                 struct abx_buffer *folders, const sandbox_options *options, sandbox_error *err)
{
    struct abx_wasm *made = *wasm = calloc(1, sizeof *made);
    if (!made)
        return abx_no_memory(err);
    ABX_TRY(list_folders(folders, policy, sources, err));
    ABX_TRY(place_cache(made, policy, sources, options, err));
    ABX_TRY(add_wasmtime(made, policy, sources, err));
    ABX_TRY(add_pyodide(made, policy, sources, err));
    if (made->no_modules.kind && made->no_cells.kind)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, "isolation", "%s. %s",
                        made->no_modules.message, made->no_cells.message);
    return policy->preloads && made->no_cells.kind ? abx_relay_error(err, &made->no_cells) : 0;
}
