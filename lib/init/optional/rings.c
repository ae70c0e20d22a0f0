#include "init/optional/rings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "init/host_parts.h"
#include "init/optional/folder.h"
#include "init/walls.h"

static int hide(struct abx_showing *showing, const char *path)
{
    if (realpath(path, showing->hidden[showing->count]))
        showing->count++;
    else if (abx_is_shortage(errno))
        return -1;
    return 0;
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
    ABX_TRY(abx_allow_each(ruleset, labels, ABX_READ));
    ABX_TRY(allow_python_settings(ruleset));
    ABX_TRY(abx_allow_each(ruleset, abx_devices, ABX_DEVICE));
    ABX_TRY(abx_allow_each(ruleset, abx_machine_facts, ABX_READ));
    ABX_TRY(abx_ruleset_allow_path(ruleset, ".", ABX_READ));
    for (size_t i = 0; i < ABX_OWN_PLACES; i++)
        ABX_TRY(abx_ruleset_allow_path(ruleset, abx_own_places[i], ABX_PRIVATE));
    return abx_allow_mounts(ruleset, blueprint);
}

static int make_rings(struct abx_confinement *plan, struct abx_showing *showing,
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
    return abx_allow_each(&plan->for_runners, (const char *[]){"/dev/ptmx", "/dev/pts", NULL},
                          ABX_DEVICE);
}

int abx_wall_in_place(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                      sandbox_error *err)
{
    static struct abx_showing showing;
    if (make_rings(plan, &showing, blueprint->policy) < 0)
        return abx_fail_errno(err, "landlock", "make the Landlock rules");
    for (int ring = 0; ring < 2; ring++) {
        showing.ruleset = ring == 0 ? &plan->for_runners : &plan->for_commands;
        ABX_TRY(abx_each_host_part(abx_show, &showing, err));
        if (allow_the_rest(showing.ruleset, blueprint) < 0)
            return abx_fail_errno(err, "landlock", "make the Landlock rules");
    }
    return 0;
}
