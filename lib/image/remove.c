/* Removal takes names away. The sweep does the rest, now or once the image has no user. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "image/origin.h"
#include "image/store.h"
#include "store/folder.h"

static int drop_all(int store, const char *id)
{
    ABX_AUTO_BUFFER names = {0};
    ABX_TRY(abx_read_names(store, &names));
    const struct abx_name *name = NULL;
    for (size_t i = 0; (name = abx_nth_name(&names, i)); i++)
        if (strcmp(name->id, id) == 0)
            ABX_TRY(abx_drop_name(store, name->text));
    return 0;
}

static int drop(int store, const char *text)
{
    struct abx_name name;
    ABX_AUTO_LOCK lock = abx_lock_store(store, ABX_NEVER);
    ABX_TRY(lock);
    ABX_TRY(abx_find_name(store, text, &name));
    ABX_TRY(abx_is_id_prefix(text) ? drop_all(store, name.id) : abx_drop_name(store, text));
    return abx_sync_names(store);
}

/* A path is tried as it is listed first, since its source may have gone or become a link. */
static int drop_path(int store, const char *given)
{
    struct abx_origin origin;
    int status = drop(store, given);
    if (status == 0 || errno != ENOENT)
        return status;
    if (abx_origin_at_path(&origin, given, NULL) == 0)
        return drop(store, origin.name);
    errno = ENOENT;
    return -1;
}

static int remove_image(const char *name, const char *data_folder, sandbox_error *err)
{
    char reference[ABX_IMAGE_NAME_SIZE];
    if (!name)
        return abx_refuse(err, ABX_IMAGE_STEP, "the image's name is NULL");
    if (!abx_is_image_path(name) && !abx_is_id_prefix(name)) {
        ABX_TRY(abx_read_reference(reference, name, err));
        name = reference;
    }
    ABX_AUTO_FD store = abx_open_images(data_folder, false, err);
    errno = ENOENT;
    if (store < 0)
        return store == SANDBOX_ERR_FILE ? abx_fail_to_find(name, err) : store;
    int status = (abx_is_image_path(name) ? drop_path : drop)(store, name);
    if (status < 0)
        status = abx_fail_to_find(name, err);
    abx_sweep(store, ABX_NEVER);
    return status;
}

int sandbox_image_remove(const sandbox_store *store, const char *name, sandbox_error *err)
{
    sandbox_store place;
    ABX_TRY(abx_read_store(&place, store, err));
    return remove_image(name, place.data_folder, err);
}
