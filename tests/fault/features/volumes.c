/* A volume keeps what a guest wrote, can't be removed while it is in use, and can afterwards. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "catalog.h"
#include "steps.h"

#define SHELF "out/data/volumes-1/-"

static const sandbox_store store = {sizeof store, .data_folder = "out/data"};

static void configure(void)
{
    static const char *const names[] = {"notes", NULL};
    options.data_folder = store.data_folder;
    options.volumes = names;
}

static void leave_out(void)
{
    options.volumes = NULL;
}

static int check_note(void)
{
    EXPECT(file_holds(SHELF "/notes/files/note", "hello\n"));
    return 0;
}

static int use_volume(sandbox *box, const char *name)
{
    CATALOG *list = NULL;
    (void)name;
    int status = run_script(box, "echo hello > note", "") ?: unexposed(check_note);
    if (status != 0)
        return status;
    CALL(sandbox_volume_list(&store, &list, &err));
    EXPECT(list->count == 1 && strcmp(list->list[0]->name, "notes") == 0);
    status = sandbox_volume_remove(&store, "notes", &err);
    if (status < 0)
        return err.errnum == EBUSY ? 0 : note_error("sandbox_volume_remove", status);
    return run_script(box, "", "") ?: complain("wrong result: a volume in use was removed");
}

/* A keeper that was lost lets go as it ends, and nothing announces that. */
static int remove_at_last(void)
{
    for (int tries = 0; tries < 200; tries++) {
        if (sandbox_volume_create(&store, "notes", NULL) == 0 &&
            sandbox_volume_remove(&store, "notes", NULL) == 0)
            return count_entries(SHELF) == 0 ? 0 : complain("leaked a file among the volumes");
        usleep(10000);
    }
    return complain("leaked a hold on a volume");
}

static int finish(void)
{
    int status = record->errors == 0 ? sandbox_volume_remove(&store, "notes", &err) : 0;
    if (status < 0)
        note_error("sandbox_volume_remove", status);
    return unexposed(remove_at_last);
}

static int keep_hold(sandbox *box, const char *name)
{
    (void)name;
    return create_sandbox(&box);
}

const struct feature volumes = {
    {"volumes", use_volume, ROLE(HOST) | ROLE(KEEPER), .whole_life = true, .configure = configure,
     .finish = finish},
    .killed = true,
    {{"no volume", "wrong result", leave_out},
     {"a sandbox kept", "leaked a hold", .work = keep_hold}},
};
