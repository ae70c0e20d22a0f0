#include "image/image.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "image/import.h"
#include "image/record.h"
#include "image/store.h"

enum {
    TRIES = 8
};

static int read_image(struct abx_image *image, const char *id)
{
    struct abx_image_record record;
    ABX_AUTO_BUFFER bytes = {0};
    image->root =
        openat(image->lock, ABX_IMAGE_ROOT, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (image->root < 0 || abx_load_record(image->lock, &record, &bytes) < 0) {
        errno = errno == ENOENT ? EBADMSG : errno;
        return -1;
    }
    memcpy(image->id, id, sizeof image->id);
    memcpy(image->folder, record.folder, strlen(record.folder) + 1);
    errno = ENOMEM;
    return record.environment_length == 0 || abx_buffer_add(&image->environment, record.environment,
                                                            record.environment_length)
               ? 0
               : -1;
}

/* A name can be repointed, and its old image swept, between the two steps. */
static int hold(struct abx_image *image, int store, const char *text, const uint64_t *stamp)
{
    for (int tries = 0; tries < TRIES; tries++) {
        struct abx_name name;
        ABX_TRY(abx_find_name(store, text, &name));
        errno = ENOENT;
        if (stamp && name.stamp != *stamp)
            return -1;
        image->lock = abx_hold_image(store, name.id);
        if (image->lock >= 0)
            return read_image(image, name.id);
        if (errno != ENOENT)
            return -1;
    }
    return -1;
}

/* Returns 1 if it is open, and 0 if it isn't stored. */
static int open_stored(struct abx_image *image, const char *text, const uint64_t *stamp,
                       const char *data_folder, sandbox_error *err)
{
    ABX_AUTO_FD store = abx_open_images(data_folder, false, err);
    if (store < 0)
        return store == SANDBOX_ERR_FILE ? 0 : store;
    if (hold(image, store, text, stamp) == 0)
        return 1;
    return errno == ENOENT ? 0 : abx_fail_to_find(text, err);
}

static int require_stored(struct abx_image *image, const char *text, const char *data_folder,
                          sandbox_error *err)
{
    int found = open_stored(image, text, NULL, data_folder, err);
    errno = ENOENT;
    return found == 0 ? abx_fail_to_find(text, err) : ABX_MIN(found, 0);
}

static int open_plain(struct abx_image *image, const struct abx_origin *origin, const char *given,
                      sandbox_error *err)
{
    errno = ENOENT; /* a plain folder has no images to choose from */
    if (!origin->wanted[0])
        image->root = open(origin->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return image->root < 0 ? abx_fail_file(err, ABX_IMAGE_STEP, "image %s", given) : 0;
}

int abx_open_image(struct abx_image *image, const char *given, const char *data_folder,
                   bool may_pull, sandbox_error *err)
{
    struct abx_origin origin;
    *image = (struct abx_image){.root = -1, .lock = -1};
    if (abx_is_id_prefix(given))
        return require_stored(image, given, data_folder, err);
    ABX_TRY(abx_is_image_path(given) ? abx_origin_at_path(&origin, given, err)
                                     : abx_origin_in_registry(&origin, given, err));
    if (origin.plain)
        return open_plain(image, &origin, given, err);
    int found = open_stored(image, origin.name, &origin.stamp, data_folder, err);
    if (found != 0)
        return ABX_MIN(found, 0);
    if (!origin.path[0] && strpbrk(given, "./") && !strchr(given, ':') && access(given, F_OK) == 0)
        return abx_refuse(
            err, ABX_IMAGE_STEP,
            "image %s: for the file of that name write ./%s, and for a registry's add the tag",
            given, given);
    if (may_pull || origin.path[0])
        ABX_TRY(abx_import_on_demand(&origin, data_folder, err));
    return require_stored(image, origin.name, data_folder, err);
}

/* The lock is closed and not released, since a keeper may share it. */
void abx_image_close(struct abx_image *image)
{
    abx_close(&image->root);
    abx_close(&image->lock);
    abx_buffer_free(&image->environment);
}
