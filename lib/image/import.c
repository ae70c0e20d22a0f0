#include "image/import.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "image/listing.h"
#include "image/progress.h"
#include "image/record.h"
#include "image/store.h"
#include "image/task.h"
#include "policy/options.h"
#include "store/catalog.h"
#include "store/folder.h"

enum {
    NOBODY = 65534
};

struct import {
    struct abx_image_task task;
    bool on_demand;
    struct abx_name name; /* its text is empty until it is known */
    sandbox_catalog *catalog;
};

static void free_result(sandbox_result **result)
{
    sandbox_result_free(*result);
}

/* It must be new, or what a killed import left could pass for part of this one. */
static int make_folder(int parent, const char *name)
{
    ABX_TRY(mkdirat(parent, name, 0700));
    return abx_open_subfolder(parent, name, false);
}

/* Where root's mounts can't be idmapped, its guest can still be the folder's owner. */
static int make_guest_folder(int parent, const char *name)
{
    ABX_AUTO_FD folder = make_folder(parent, name);
    if (folder >= 0 && geteuid() == 0 && fchownat(folder, "", NOBODY, NOBODY, AT_EMPTY_PATH) < 0 &&
        errno != EINVAL && errno != EPERM)
        return -1;
    return abx_take_fd(&folder);
}

static int fetch(const struct abx_image_task *task, int staging, char path[PATH_MAX],
                 sandbox_error *err)
{
    ABX_AUTO_FD layout = make_folder(staging, "layout");
    if (layout < 0 || abx_path_of(layout, path) < 0)
        return abx_task_failed(task, "make a folder to download to", err);
    return abx_download(task, layout, err);
}

/* A source that merely gets used never picks its own name, which could be that of another. */
static void choose_name(struct import *import, const char *carried)
{
    const struct abx_origin *origin = import->task.origin;
    struct abx_name *name = &import->name;
    if (name->text[0] || (origin->path[0] && !import->on_demand &&
                          abx_read_reference(name->text, carried, NULL) == 0))
        return;
    memcpy(name->text, origin->name, sizeof name->text);
    name->stamp = origin->stamp;
}

static int accept_report(struct import *import, int image, const sandbox_output *report,
                         sandbox_error *err)
{
    struct abx_image_record record;
    const char *data = report->data;
    const char *end = data + report->length;
    const char *id = abx_next_string(&data, end);
    const char *carried = abx_next_string(&data, end);
    if (report->total != report->length || !id || !carried || !abx_is_image_id(id) ||
        !abx_parse_record(&record, data, (size_t)(end - data)) ||
        record.length > import->task.how->max_size)
        return abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, ABX_IMAGE_STEP,
                        "image %s: the unpacker's report makes no sense; distrust this image",
                        import->task.origin->name);
    memcpy(import->name.id, id, sizeof import->name.id);
    choose_name(import, carried);
    if (abx_save_record(image, data, (size_t)(end - data)) < 0)
        return abx_task_failed(&import->task, "write its record", err);
    return 0;
}

/* The unpacker gets the root and the spool, and never the folder that holds the record. */
static int stage(struct import *import, int staging, sandbox_error *err)
{
    const struct abx_image_task *task = &import->task;
    char layout[PATH_MAX] = "";
    ABX_CLEANUP(free_result) sandbox_result *result = NULL;
    if (!task->origin->path[0])
        ABX_TRY(fetch(task, staging, layout, err));
    ABX_AUTO_FD image = make_folder(staging, ABX_STAGED_IMAGE);
    ABX_AUTO_FD root = image < 0 ? -1 : make_guest_folder(image, ABX_IMAGE_ROOT);
    ABX_AUTO_FD spool = root < 0 ? -1 : make_guest_folder(staging, "spool");
    if (spool < 0)
        return abx_task_failed(task, "make a folder to unpack in", err);
    ABX_TRY(abx_unpack(task, layout[0] ? layout : task->origin->path, root, spool, &result, err));
    ABX_TRY(accept_report(import, image, &result->out, err));
    /* These go first, so that the sync needn't write them. */
    abx_remove_tree(staging, "layout");
    abx_remove_tree(staging, "spool");
    return syncfs(image) < 0 ? abx_task_failed(task, "write it to the disk", err) : 0;
}

static int fail_to_lock(const struct abx_image_task *task, sandbox_error *err)
{
    return errno == ETIMEDOUT ? abx_task_late(task, "waiting for another pull or import", err)
                              : abx_task_failed(task, "lock the store", err);
}

static int publish(struct import *import, const struct abx_staging *staging, sandbox_error *err)
{
    const struct abx_image_task *task = &import->task;
    ABX_AUTO_LOCK lock = abx_lock_store(staging->store, task->deadline);
    if (lock < 0)
        return fail_to_lock(task, err);
    if (abx_publish(staging, &import->name) < 0)
        return abx_task_failed(task, "put it in the store", err);
    return import->catalog ? abx_list_image(import->catalog, staging->store, &import->name, err)
                           : 0;
}

static bool is_stored(int store, const struct abx_origin *origin)
{
    struct abx_name name;
    if (abx_find_name(store, origin->name, &name) < 0 || name.stamp != origin->stamp)
        return false;
    ABX_AUTO_FD image = abx_image_folder(store, name.id);
    return image >= 0;
}

/* Those who want the same origin take turns, so a crowd of new sandboxes makes one download. */
static int take_turn(struct import *import, int store, sandbox_error *err)
{
    const struct abx_image_task *task = &import->task;
    ABX_AUTO_STAGING staging = {-1};
    if (abx_begin_staging(&staging, store, task->origin->name, 0) < 0) {
        if (errno == ETIMEDOUT)
            abx_show_progress(task->progress,
                              "Waiting for another pull or import of the same image");
        if (abx_begin_staging(&staging, store, task->origin->name, task->deadline) < 0)
            return fail_to_lock(task, err);
    }
    if (import->on_demand && is_stored(store, task->origin))
        return 0;
    ABX_TRY(stage(import, staging.folder, err));
    return publish(import, &staging, err);
}

static int bring_in(const char *data_folder, const struct abx_origin *origin,
                    const sandbox_image_options *given, bool on_demand, sandbox_catalog *catalog,
                    sandbox_error *err)
{
    sandbox_image_options how;
    ABX_TRY(abx_read_import(&how, given, err));
    int64_t deadline = abx_after(abx_from_seconds(how.timeout));
    struct import import = {
        {origin, &how, deadline, (int)how.progress_fd}, on_demand, .catalog = catalog};
    if (how.progress_fd && fcntl(import.task.progress, F_GETFD) < 0)
        return abx_refuse(err, "progress_fd", "progress_fd %d isn't open", import.task.progress);
    if (how.name)
        ABX_TRY(abx_read_reference(import.name.text, how.name, err));
    ABX_AUTO_FD store = abx_open_images(data_folder, true, err);
    ABX_TRY(store);
    abx_sweep(store, deadline); /* for the room */
    ABX_TRY(take_turn(&import, store, err));
    abx_sweep(store, deadline); /* for what the name meant before */
    return 0;
}

int abx_import_on_demand(const struct abx_origin *origin, const char *data_folder,
                         sandbox_error *err)
{
    return bring_in(data_folder, origin, NULL, true, NULL, err);
}

static int serve(int (*find)(struct abx_origin *, const char *, sandbox_error *),
                 const sandbox_store *store, const char *given, const sandbox_image_options *how,
                 sandbox_catalog **image, sandbox_error *err)
{
    struct abx_origin origin;
    sandbox_store place;
    if (image)
        *image = NULL;
    if (!given)
        return abx_refuse(err, ABX_IMAGE_STEP, "the image's reference or path is NULL");
    ABX_TRY(abx_read_store(&place, store, err));
    ABX_TRY(find(&origin, given, err));
    ABX_AUTO_CATALOG *catalog = abx_catalog_new();
    if (!catalog)
        return abx_no_memory(err);
    ABX_TRY(bring_in(place.data_folder, &origin, how, false, catalog, err));
    if (image) {
        *image = catalog;
        catalog = NULL;
    }
    return 0;
}

int sandbox_image_pull(const sandbox_store *store, const char *reference,
                       const sandbox_image_options *options, sandbox_catalog **image,
                       sandbox_error *err)
{
    return serve(abx_origin_in_registry, store, reference, options, image, err);
}

int sandbox_image_import(const sandbox_store *store, const char *path,
                         const sandbox_image_options *options, sandbox_catalog **image,
                         sandbox_error *err)
{
    return serve(abx_origin_at_path, store, path, options, image, err);
}
