/* A project of the host's: behind a cow mount, with its changes taken and applied, and shielded. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "catalog.h"
#include "steps.h"

#define PROJECT "out/project"
#define SAVED "out/changes"
#define CHANGES __attribute__((cleanup(free_changes))) sandbox_changes

static bool edited;

static void free_changes(sandbox_changes **changes)
{
    sandbox_changes_free(*changes);
}

static void stage(void)
{
    make_folder(PROJECT);
    write_text(PROJECT "/edited", "old\n");
    write_text(PROJECT "/removed", "secret\n");
}

static const char *examine_untouched(const struct run *run)
{
    (void)run;
    bool same = file_holds(PROJECT "/edited", "old\n") &&
                file_holds(PROJECT "/removed", "secret\n") && count_entries(PROJECT) == 2;
    return same ? NULL : "the guest changed the host's project";
}

static void configure_cow(void)
{
    mount_beside_witness(PROJECT ":/workspace:cow");
}

static void configure_saving(void)
{
    configure_cow();
    options.changes = SAVED;
}

static void write_through(void)
{
    mount_beside_witness(PROJECT ":/workspace:rw");
    options.changes = NULL;
}

static int edit(sandbox *box, const char *name)
{
    (void)name;
    int status = run_script(
        box, "echo new > edited; rm -f removed; mkdir -p made; echo new > made/file", "");
    edited = status == 0;
    return status;
}

static int check_list(const sandbox_changes *changes)
{
    char list[256] = "";
    for (size_t i = 0; i < changes->count; i++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s %s;",
                       sandbox_change_kind_name(changes->list[i]->kind), changes->list[i]->path);
    if (strcmp(list, "modified edited;added made;added made/file;deleted removed;") != 0)
        return complain("wrong result: the changes are '%s'", list);
    return 0;
}

static int read_saved(void)
{
    CHANGES *changes = NULL;
    CALL(sandbox_changes_open(SAVED, &changes, &err));
    return check_list(changes);
}

static int discard(void)
{
    sandbox_changes_discard(SAVED, NULL);
    return 0;
}

/* If the caller was told of no error, the changes are there. */
static int finish_saving(void)
{
    int status = edited && record->errors == 0 && options.changes ? read_saved() : 0;
    unexposed(discard);
    return status;
}

static int edit_more(sandbox *box, const char *name)
{
    return edit(box, name) ?: run_script(box, "echo > stray", "");
}

static int create_and_edit(sandbox **box)
{
    return create_sandbox(box) ?: edit(*box, "");
}

static int check_applied(void)
{
    EXPECT(file_holds(PROJECT "/edited", "new\n") && file_holds(PROJECT "/made/file", "new\n"));
    EXPECT(count_entries(PROJECT) == 2 && count_entries(PROJECT "/made") == 1);
    return 0;
}

static int check_patch(sandbox_changes *changes)
{
    REPLY *patch = NULL;
    CALL(sandbox_changes_diff(changes, NULL, &patch, &err));
    EXPECT(strstr(patch->data, "\n-old\n+new\n") && strstr(patch->data, "\n-secret\n") &&
           strstr(patch->data, "+++ b/made/file"));
    return 0;
}

/* An apply that failed can be repeated. */
static int take_and_apply(sandbox *box, const char *name)
{
    CHANGES *changes = NULL;
    (void)name;
    CALL(sandbox_get_changes(box, &changes, &err));
    int status = check_list(changes) ?: check_patch(changes);
    if (status != 0)
        return status;
    status = sandbox_changes_apply(changes, NULL, &err);
    if (status < 0) {
        note_error("sandbox_changes_apply", status);
        EXPECT(sandbox_changes_apply(changes, NULL, &err) == 0);
    }
    return unexposed(check_applied);
}

static const char *examine_whole(const struct run *run)
{
    (void)run;
    bool whole =
        (file_holds(PROJECT "/edited", "old\n") || file_holds(PROJECT "/edited", "new\n")) &&
        (access(PROJECT "/made/file", F_OK) < 0 || file_holds(PROJECT "/made/file", "new\n"));
    return whole ? NULL : "a file of the project is neither old nor new";
}

static int tear_file(sandbox *box, const char *name)
{
    (void)box, (void)name;
    write_text(PROJECT "/edited", "ne");
    return 0;
}

static void configure_shields(void)
{
    static const char *const hidden[] = {"/workspace/removed", NULL};
    static const char *const kept[] = {"edited", NULL};
    write_through();
    options.hide = hidden;
    options.read_only = kept;
}

static void hide_nothing(void)
{
    options.hide = NULL;
}

static void keep_nothing(void)
{
    options.read_only = NULL;
}

static int try_shields(sandbox *box, const char *name)
{
    (void)name;
    return run_script(box, "cat removed edited; echo new > edited; rm -f removed; true", "old\n");
}

const struct feature cow_mounts = {
    {"cow", edit, ROLE(HOST) | ROLE(KEEPER) | ROLE(INIT) | ROLE(RUNNER) | ROLE(CLERK),
     .whole_life = true, .configure = configure_saving, .finish = finish_saving, .stage = stage,
     .examine = examine_untouched},
    .killed = true,
    {{"a writable mount", "changed the host's", write_through},
     {"a change too many", "the changes are", .work = edit_more}},
};

const struct feature applied_changes = {
    {"changes", take_and_apply, ROLE(HOST) | ROLE(KEEPER) | ROLE(CLERK), .configure = configure_cow,
     .create = create_and_edit, .stage = stage, .examine = examine_whole},
    .killed = true,
    {{"a torn file", "neither old nor new", .work = tear_file},
     {"a deletion left out", "count_entries", .role = HOST, .call = "unlinkat"}},
};

const struct feature shields = {
    {"shields", try_shields, ROLE(HOST) | ROLE(KEEPER) | ROLE(INIT), .whole_life = true,
     .configure = configure_shields, .stage = stage, .examine = examine_untouched},
    .killed = true,
    {{"a file in view", "secret", hide_nothing},
     {"a file left open", "changed the host's", keep_nothing}},
};
