/* An image is imported or pulled, run and removed, and a plain folder serves as the root. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive.h"
#include "catalog.h"
#include "steps.h"

#define ARCHIVE "./tiny.tar"
#define ROOT "./out/root"

static sandbox_store store = {sizeof store};

static void stage_archive(void)
{
    if (access(ARCHIVE, F_OK) < 0)
        make_archive(ARCHIVE, CONTENT);
    store.data_folder = quick_folder();
}

static void configure_store(void)
{
    options.data_folder = store.data_folder;
    options.image = "tiny";
    options.pull = SANDBOX_PULL_NEVER;
}

static int import(void)
{
    const sandbox_image_options how = {sizeof how, "tiny", .timeout = 10};
    CATALOG *image = NULL;
    CALL(sandbox_image_import(&store, ARCHIVE, &how, &image, &err));
    EXPECT(image->count == 1 && image->list[0]->size == strlen(CONTENT));
    return 0;
}

static int import_and_create(sandbox **box)
{
    return import() ?: create_sandbox(box);
}

/* A stand-in, so that no pull can reach a registry. */
static void stage_skopeo(void)
{
    store.data_folder = quick_folder();
    if (access("puppet", F_OK) == 0)
        return;
    make_layout("puppet/layout", CONTENT);
    write_text("puppet/skopeo", "#!/bin/sh\necho Copying blob\n"
                                "exec /bin/cp -R \"${0%/*}/layout/.\" /proc/self/fd/3/\n");
    if (chmod("puppet/skopeo", 0755) < 0)
        give_up("make a stand-in for skopeo");
}

static void configure_skopeo(void)
{
    char folder[PATH_MAX];
    configure_store();
    if (!realpath("puppet", folder) || setenv("PATH", folder, 1) < 0)
        give_up("find the stand-in for skopeo");
}

static int pull_and_create(sandbox **box)
{
    const sandbox_image_options how = {sizeof how, "tiny", .timeout = 10};
    CATALOG *image = NULL;
    CALL(sandbox_image_pull(&store, "localhost:1/tiny", &how, &image, &err));
    EXPECT(image->count == 1 && image->list[0]->size == strlen(CONTENT));
    return create_sandbox(box);
}

static int read_motto(sandbox *box, const char *name)
{
    REPLY *motto = NULL;
    (void)name;
    CALL(sandbox_read_file(box, "/motto", &motto, &err));
    EXPECT(strcmp(motto->data, CONTENT) == 0);
    return 0;
}

static int remove_image(void)
{
    if (record->errors == 0)
        CALL(sandbox_image_remove(&store, "tiny", &err));
    return 0;
}

static size_t count_in_store(const char *folder)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/images-1/%s", store.data_folder, folder);
    return count_entries(path);
}

/* Whatever is listed is whole. A host that lived has imported again, which clears what was left. */
static const char *examine_store(const struct run *run)
{
    char path[PATH_MAX];
    CATALOG *images = NULL;
    if (sandbox_image_list(&store, &images, NULL) < 0)
        return "the store can't be listed";
    for (size_t i = 0; i < images->count; i++) {
        (void)snprintf(path, sizeof path, "%s/motto", images->list[i]->path);
        if (!file_holds(path, CONTENT))
            return "the store lists half an image";
    }
    bool tidy = count_in_store("staging") == 0 && count_in_store("images") == images->count;
    return tidy || !run->record.finished ? NULL : "leaked a file in the store";
}

static int litter_store(sandbox *box, const char *name)
{
    char path[PATH_MAX];
    (void)box;
    (void)snprintf(path, sizeof path, "%s/images-1/staging/%s", store.data_folder, name);
    make_folder(path);
    note_setback("a control", "so that no removal tidies up");
    return 0;
}

static int change_image(sandbox *box, const char *name)
{
    char path[PATH_MAX];
    CATALOG *images = NULL;
    CALL(sandbox_image_list(&store, &images, &err));
    (void)snprintf(path, sizeof path, "%s/motto", images->list[0]->path);
    write_text(path, "half");
    return read_motto(box, name);
}

static void stage_root(void)
{
    make_folder(ROOT);
    write_text(ROOT "/motto", CONTENT);
}

static void configure_root(void)
{
    options.image = ROOT;
}

static const char *examine_root(const struct run *run)
{
    (void)run;
    return count_entries(ROOT) == 1 ? NULL : "leaked a file in the root";
}

static void litter_root(void)
{
    write_text(ROOT "/stray", "");
}

const struct feature imports = {
    {"images", read_motto, ROLE(HOST) | ROLE(UNPACKER), .whole_life = true,
     .configure = configure_store, .create = import_and_create, .finish = remove_image,
     .stage = stage_archive, .examine = examine_store},
    .killed = true,
    {{"a staged file", "leaked a file", .work = litter_store},
     {"another image", "motto", .work = change_image}},
};

const struct feature pulls = {
    {"pulls", read_motto, ROLE(HOST), .whole_life = true, .configure = configure_skopeo,
     .create = pull_and_create, .finish = remove_image, .stage = stage_skopeo,
     .examine = examine_store},
    .killed = true,
    {{"a staged file", "leaked a file", .work = litter_store}},
};

const struct feature roots = {
    {"roots", read_motto, ROLE(HOST) | ROLE(KEEPER) | ROLE(INIT), .whole_life = true,
     .configure = configure_root, .stage = stage_root, .examine = examine_root},
    .killed = true,
    {{"a stray file", "leaked a file", litter_root},
     {"a writable root", "mount /", .role = INIT, .call = "mount_setattr"}},
};
