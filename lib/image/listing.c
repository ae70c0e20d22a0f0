#include "image/listing.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "image/record.h"
#include "image/store.h"
#include "store/catalog.h"
#include "store/folder.h"

/* A damaged image is listed all the same, so that it can be found and removed. */
int abx_list_image(sandbox_catalog *catalog, int store, const struct abx_name *name,
                   sandbox_error *err)
{
    char path[PATH_MAX + sizeof ABX_IMAGE_ROOT] = "";
    struct abx_image_record record = {0};
    ABX_AUTO_BUFFER bytes = {0};
    ABX_AUTO_FD image = abx_image_folder(store, name->id);
    if (image >= 0 && abx_load_record(image, &record, &bytes) == 0 && abx_path_of(image, path) == 0)
        memcpy(path + strlen(path), "/" ABX_IMAGE_ROOT, sizeof "/" ABX_IMAGE_ROOT);
    else if (errno != ENOENT && errno != EBADMSG)
        return abx_fail_errno(err, ABX_IMAGE_STEP, "image %s: read its record", name->text);
    sandbox_stored item = {name->text, name->id, path, record.length, record.stored_ns};
    return abx_catalog_add(catalog, &item) ? 0 : abx_no_memory(err);
}

static int list_all(sandbox_catalog *catalog, int store, sandbox_error *err)
{
    ABX_AUTO_BUFFER names = {0};
    ABX_AUTO_LOCK lock = abx_lock_store(store, ABX_NEVER);
    if (lock < 0 || abx_read_names(store, &names) < 0)
        return abx_fail_errno(err, ABX_IMAGE_STEP, "list the images");
    const struct abx_name *name = NULL;
    for (size_t i = 0; (name = abx_nth_name(&names, i)); i++)
        if (!abx_is_image_id(name->text))
            ABX_TRY(abx_list_image(catalog, store, name, err));
    return 0;
}

int sandbox_image_list(const sandbox_store *store, sandbox_catalog **images, sandbox_error *err)
{
    sandbox_store place;
    if (!images)
        return abx_refuse(err, ABX_IMAGE_STEP, "the place for the list is NULL");
    *images = NULL;
    ABX_TRY(abx_read_store(&place, store, err));
    ABX_AUTO_CATALOG *catalog = abx_catalog_new();
    if (!catalog)
        return abx_no_memory(err);
    ABX_AUTO_FD folder = abx_open_images(place.data_folder, false, err);
    if (folder != SANDBOX_ERR_FILE)
        ABX_TRY(folder < 0 ? folder : list_all(catalog, folder, err));
    *images = catalog;
    catalog = NULL;
    return 0;
}
