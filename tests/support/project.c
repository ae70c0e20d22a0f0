#include "project.h"

const char *in_project(const char *script)
{
    return on_host(text("mkdir -p %s && cd %s || exit; %s", host_path("project"),
                        host_path("project"), script));
}

const char *project_mount(void)
{
    in_project("");
    return text("%s:/workspace:cow", host_path("project"));
}

sandbox *cow_box(const sandbox_options *options)
{
    differs_in_place("cow mounts");
    return new_box(options, ARGV(project_mount()));
}

sandbox_changes *changes_after(sandbox *box, const char *script)
{
    sandbox_changes *changes = NULL;
    ENDED(sh(box, text("set -e; %s", script)), SANDBOX_REASON_EXITED, 0);
    OK(sandbox_get_changes(box, &changes, &err));
    return keep_changes(changes);
}

sandbox_changes *saved_changes(const char *folder)
{
    sandbox_changes *changes = NULL;
    OK(sandbox_changes_open(folder, &changes, &err));
    return keep_changes(changes);
}

const char *listed(const sandbox_changes *changes)
{
    const char *lines = "";
    for (size_t i = 0; i < changes->count; i++) {
        const sandbox_change *change = changes->list[i];
        lines = text("%s%s %s %s\n", lines, sandbox_change_kind_name(change->kind),
                     change->state == SANDBOX_STATE_HELD ? change->hazard
                                                         : sandbox_change_state_name(change->state),
                     change->path);
    }
    return lines;
}

const char *patch_of(sandbox_changes *changes, const sandbox_selection *selection)
{
    sandbox_reply *patch = NULL;
    OK(sandbox_changes_diff(changes, selection, &patch, &err));
    const char *copy = text("%s", patch->data);
    sandbox_reply_free(patch);
    return copy;
}
