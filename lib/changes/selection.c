/* From a sandbox_selection to the changes that are to be written. */
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "changes/changes.h"

/* A file brings the new folders that it lies in. */
static void choose(struct abx_change *change)
{
    change->chosen = true;
    for (struct abx_change *above = change->parent; above && change->public.mode;
         above = above->parent)
        above->chosen |= S_ISDIR(above->public.mode) && !S_ISDIR(above->public.old_mode);
}

static int choose_path(const struct abx_changes *changes, const char *given, sandbox_error *err)
{
    char path[3 * PATH_MAX];
    size_t top = strlen(changes->root);
    size_t count = 0;
    (void)snprintf(path, sizeof path, "%s/%s", given[0] == '/' ? "" : changes->root, given);
    abx_normalise_path(path);
    if (given[0] && abx_path_within(path, changes->root)) {
        const char *within = path + top + (path[top] == '/');
        for (size_t i = abx_find_change(changes, within);
             i < changes->public.count &&
             (!within[0] || abx_path_within(changes->public.list[i]->path, within));
             i++, count++)
            choose(abx_change_at(changes, i));
    }
    if (count > 0)
        return 0;
    return abx_fail(err, SANDBOX_ERR_POLICY, ENOENT, "changes",
                    "there is no change at '%.200s'; paths start from %.200s", given,
                    changes->public.root);
}

int abx_choose(sandbox_changes *changes, const sandbox_selection *given,
               sandbox_selection *selection, sandbox_error *err)
{
    struct abx_changes *owned = (struct abx_changes *)changes;

    ABX_TRY(abx_read_sized(selection, sizeof *selection, given, "sandbox_selection", err));
    ABX_TRY(abx_update_states(owned, err));
    for (const char *const *path = selection->paths; path && *path; path++)
        ABX_TRY(choose_path(owned, *path, err));
    for (size_t i = 0; i < changes->count; i++) {
        struct abx_change *change = abx_change_at(owned, i);
        bool allowed = !change->public.hazard[0] || (selection->allow_risky && !change->barred);
        bool wanted = allowed && (change->chosen || !selection->paths) &&
                      change->verdict != SANDBOX_STATE_APPLIED;
        change->refused = wanted && change->verdict == SANDBOX_STATE_CONFLICT && !selection->force;
        change->chosen = wanted && !change->refused;
    }
    return 0;
}
