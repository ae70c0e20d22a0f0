#include "init/walls.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/host_parts.h"

// NOLINTNEXTLINE(misc-no-recursion): no deeper than a hidden path
int abx_show(const char *path, void *context)
{
    const struct abx_showing *showing = context;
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
        ABX_TRY(abx_show(below, context));
    }
    return errno == 0 || errno == EACCES ? 0 : -1;
}

int abx_allow_each(const struct abx_ruleset *ruleset, const char *const *paths,
                   enum abx_access access)
{
    for (; *paths; paths++)
        ABX_TRY(abx_ruleset_allow_path(ruleset, *paths, access));
    return 0;
}

int abx_allow_mounts(const struct abx_ruleset *ruleset, const struct abx_blueprint *blueprint)
{
    const struct abx_mount_rule *rules = blueprint->policy->mounts;
    for (size_t i = 0; i < blueprint->sources.count; i++)
        ABX_TRY(abx_ruleset_allow(ruleset, blueprint->sources.fd[i],
                                  rules[i].writable || rules[i].cow ? ABX_WRITE : ABX_READ));
    return 0;
}

static int wall_off_proc(struct abx_confinement *plan)
{
    static struct abx_showing showing;
    memcpy(showing.hidden[showing.count++], "/proc", sizeof "/proc");
    showing.ruleset = &plan->for_commands;
    ABX_TRY(abx_ruleset_make(&plan->for_commands, plan->landlock_abi, ABX_WALL_READING));
    ABX_TRY(abx_show("/", &showing));
    return abx_allow_each(&plan->for_commands, abx_machine_facts, ABX_READ);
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
    ABX_TRY(abx_allow_mounts(&wall, blueprint));
    ABX_TRY(allow_message_queues(&wall));
    return tree->own_proc ? 0 : wall_off_proc(plan);
}
