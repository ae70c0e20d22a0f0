#include "init/walls.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/host_parts.h"
#include "init/optional/folder.h"

enum {
    MAX_HIDDEN = 8
};

/* Landlock can only allow. So what is hidden has its siblings allowed, and their folder not. */
struct showing {
    const struct abx_ruleset *ruleset;
    char hidden[MAX_HIDDEN][PATH_MAX];
    size_t count;
};

static int hide(struct showing *showing, const char *path)
{
    if (realpath(path, showing->hidden[showing->count]))
        showing->count++;
    else if (abx_is_shortage(errno))
        return -1;
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a hidden path
static int show(const char *path, void *context)
{
    const struct showing *showing = context;
    bool above = false;
    for (size_t i = 0; i < showing->count; i++) {
        if (strcmp(path, showing->hidden[i]) == 0)
            return 0;
        above |= abx_path_within(showing->hidden[i], path);
    }
    if (!above)
        return abx_ruleset_allow_path(showing->ruleset, path, ABX_READ);

    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, path, 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        char below[PATH_MAX + NAME_MAX + 2];
        (void)snprintf(below, sizeof below, "%s/%s", path[1] ? path : "", entry->d_name);
        ABX_TRY(show(below, context));
    }
    return errno == 0 || errno == EACCES ? 0 : -1;
}

static int allow_each(const struct abx_ruleset *ruleset, const char *const *paths,
                      enum abx_access access)
{
    for (; *paths; paths++)
        ABX_TRY(abx_ruleset_allow_path(ruleset, *paths, access));
    return 0;
}

static int allow_mounts(const struct abx_ruleset *ruleset, const struct abx_blueprint *blueprint)
{
    const struct abx_mount_rule *rules = blueprint->policy->mounts;
    for (size_t i = 0; i < blueprint->sources.count; i++)
        ABX_TRY(abx_ruleset_allow(ruleset, blueprint->sources.fd[i],
                                  rules[i].writable || rules[i].cow ? ABX_WRITE : ABX_READ));
    return 0;
}

static int wall_off_proc(struct abx_confinement *plan)
{
    static struct showing showing;
    memcpy(showing.hidden[showing.count++], "/proc", sizeof "/proc");
    showing.ruleset = &plan->for_commands;
    ABX_TRY(abx_ruleset_make(&plan->for_commands, plan->landlock_abi, ABX_WALL_READING));
    ABX_TRY(show("/", &showing));
    return allow_each(&plan->for_commands, abx_machine_facts, ABX_READ);
}

/* POSIX message queues are files, on a filesystem that the tree doesn't show. */
static int allow_message_queues(const struct abx_ruleset *wall)
{
    ABX_AUTO_FD context = (int)syscall(SYS_fsopen, "mqueue", FSOPEN_CLOEXEC);
    if (context < 0)
        return errno == ENODEV ? 0 : -1;
    ABX_AUTO_FD queues = abx_make_mount(context, 0);
    return queues < 0 ? -1 : abx_ruleset_allow(wall, queues, ABX_WRITE);
}

int abx_wall_tree(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                  const struct abx_tree *tree)
{
    struct abx_ruleset wall;
    ABX_TRY(abx_ruleset_make(&wall, plan->landlock_abi, ABX_WALL_FILES | ABX_WALL_SIGNALS));
    plan->for_init = wall.fd;
    ABX_TRY(abx_ruleset_allow_path(&wall, "/", ABX_READ));
    ABX_TRY(abx_ruleset_allow_path(&wall, "/dev", ABX_DEVICE));
    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++)
        ABX_TRY(abx_ruleset_allow(&wall, tree->scratch[i], ABX_WRITE));
    ABX_TRY(allow_mounts(&wall, blueprint));
    ABX_TRY(allow_message_queues(&wall));
    return tree->own_proc ? 0 : wall_off_proc(plan);
}

/* Debian's Python complains at every start if this is there and can't be read. */
static int allow_python_settings(const struct abx_ruleset *ruleset)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, "/etc", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        char path[NAME_MAX + 32];
        if (strncmp(entry->d_name, "python3.", strlen("python3.")) != 0)
            continue;
        (void)snprintf(path, sizeof path, "/etc/%s/sitecustomize.py", entry->d_name);
        ABX_TRY(abx_ruleset_allow_path(ruleset, path, ABX_READ));
    }
    return abx_is_shortage(errno) ? -1 : 0;
}

static int allow_the_rest(const struct abx_ruleset *ruleset, const struct abx_blueprint *blueprint)
{
    /* Programs that shrug if one of these is missing fail if it is there and closed. pip is one. */
    static const char *const labels[] = {"/etc/debian_version", "/etc/lsb-release",
                                         "/etc/redhat-release", "/etc/timezone", NULL};
    ABX_TRY(allow_each(ruleset, labels, ABX_READ));
    ABX_TRY(allow_python_settings(ruleset));
    ABX_TRY(allow_each(ruleset, abx_devices, ABX_DEVICE));
    ABX_TRY(allow_each(ruleset, abx_machine_facts, ABX_READ));
    ABX_TRY(abx_ruleset_allow_path(ruleset, ".", ABX_READ));
    for (size_t i = 0; i < ABX_OWN_PLACES; i++)
        ABX_TRY(abx_ruleset_allow_path(ruleset, abx_own_places[i], ABX_PRIVATE));
    return allow_mounts(ruleset, blueprint);
}

static int make_rings(struct abx_confinement *plan, struct showing *showing,
                      const struct abx_policy *policy)
{
    struct abx_ruleset scope;
    for (const char *const *path = abx_hidden_folders; *path; path++)
        ABX_TRY(hide(showing, *path));
    if (policy->hidden_folder)
        ABX_TRY(hide(showing, policy->text + policy->hidden_folder));
    ABX_TRY(abx_ruleset_make(&scope, plan->landlock_abi, ABX_WALL_SIGNALS));
    plan->for_init = scope.fd;
    ABX_TRY(abx_ruleset_make(&plan->for_commands, plan->landlock_abi,
                             ABX_WALL_FILES | ABX_WALL_SIGNALS));
    ABX_TRY(abx_ruleset_make(&plan->for_runners, plan->landlock_abi, ABX_WALL_FILES));
    ABX_TRY(abx_ruleset_allow_path(&plan->for_runners, "/proc", ABX_READ));
    return allow_each(&plan->for_runners, (const char *[]){"/dev/ptmx", "/dev/pts", NULL},
                      ABX_DEVICE);
}

int abx_wall_in_place(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                      sandbox_error *err)
{
    static struct showing showing;
    if (make_rings(plan, &showing, blueprint->policy) < 0)
        return abx_fail_errno(err, "landlock", "make the Landlock rules");
    for (int ring = 0; ring < 2; ring++) {
        showing.ruleset = ring == 0 ? &plan->for_runners : &plan->for_commands;
        ABX_TRY(abx_each_host_part(show, &showing, err));
        if (allow_the_rest(showing.ruleset, blueprint) < 0)
            return abx_fail_errno(err, "landlock", "make the Landlock rules");
    }
    return 0;
}
