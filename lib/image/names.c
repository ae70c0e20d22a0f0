#include "image/names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "policy/optional/digest.h"

#define UNFINISHED ABX_NAMES "/.new"

/* A target is "ID STAMP TEXT". */
enum {
    STAMP_AT = ABX_IMAGE_ID_SIZE,
    TEXT_AT = STAMP_AT + 17,
    TARGET_SIZE = TEXT_AT + ABX_IMAGE_NAME_SIZE,
};

struct abx_key abx_key_of(const char *text)
{
    struct abx_key key = {""};
    struct abx_digest digest = abx_digest_of_strings((const char *const[]){text, NULL});
    for (size_t i = 0; i < sizeof key.text - 1; i++)
        key.text[i] = "0123456789abcdef"[(digest.bytes[i / 2] >> (i % 2 ? 0 : 4)) & 15];
    return key;
}

struct path {
    char text[sizeof ABX_NAMES + sizeof(struct abx_key)];
};

static struct path path_of(const char *text)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, ABX_NAMES "/%s", abx_key_of(text).text);
    return path;
}

/* A damaged one counts as missing, so that a new pull mends it. */
static int read_link(int folder, const char *path, struct abx_name *name)
{
    char target[TARGET_SIZE] = "";
    ssize_t length = readlinkat(folder, path, target, sizeof target - 1);
    if (length < 0 && errno != EINVAL)
        return -1;
    target[STAMP_AT - 1] = '\0';
    memcpy(name->id, target, sizeof name->id);
    name->stamp = strtoull(target + STAMP_AT, NULL, 16);
    memcpy(name->text, target + TEXT_AT, sizeof name->text);
    errno = ENOENT;
    return length > TEXT_AT && abx_is_image_id(name->id) ? 0 : -1;
}

int abx_read_names(int store, struct abx_buffer *names)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(store, ABX_NAMES, O_NOFOLLOW);
    if (!listing)
        return errno == ENOENT ? 0 : -1;
    for (struct dirent *entry; (entry = abx_next_entry(listing));) {
        struct abx_name name;
        if (entry->d_name[0] == '.')
            continue;
        if (read_link(dirfd(listing), entry->d_name, &name) < 0) {
            if (errno != ENOENT)
                return -1;
        } else if (!abx_buffer_add(names, &name, sizeof name)) {
            errno = ENOMEM;
            return -1;
        }
    }
    return errno == 0 ? 0 : -1;
}

const struct abx_name *abx_nth_name(const struct abx_buffer *names, size_t index)
{
    const struct abx_name *list = (const void *)names->data;
    return index < names->length / sizeof *list ? &list[index] : NULL;
}

static int find_prefix(int store, const char *prefix, struct abx_name *name)
{
    ABX_AUTO_BUFFER names = {0};
    size_t found = 0;
    ABX_TRY(abx_read_names(store, &names));
    const struct abx_name *each = NULL;
    for (size_t i = 0; (each = abx_nth_name(&names, i)); i++) {
        if (abx_is_image_id(each->text) && strncmp(each->text, prefix, strlen(prefix)) == 0) {
            *name = *each;
            found++;
        }
    }
    errno = found ? ENOTUNIQ : ENOENT;
    return found == 1 ? 0 : -1;
}

int abx_find_name(int store, const char *text, struct abx_name *name)
{
    if (abx_is_id_prefix(text) && !abx_is_image_id(text))
        return find_prefix(store, text, name);
    return read_link(store, path_of(text).text, name);
}

int abx_set_name(int store, const struct abx_name *name)
{
    char target[TARGET_SIZE];
    (void)snprintf(target, sizeof target, "%s %016" PRIx64 " %s", name->id, name->stamp,
                   name->text);
    unlinkat(store, UNFINISHED, 0);
    ABX_TRY(symlinkat(target, store, UNFINISHED));
    return renameat(store, UNFINISHED, store, path_of(name->text).text);
}

int abx_drop_name(int store, const char *text)
{
    return unlinkat(store, path_of(text).text, 0);
}

int abx_fail_to_find(const char *text, sandbox_error *err)
{
    if (errno == ENOENT)
        return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, ABX_IMAGE_STEP,
                        "there is no image %s; `agentbox image list` shows those stored", text);
    if (errno == ENOTUNIQ)
        return abx_refuse(err, ABX_IMAGE_STEP, "several ids start with %s; give more digits", text);
    if (errno == EBADMSG)
        return abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, ABX_IMAGE_STEP,
                        "image %s is damaged in the store; remove it by its id, and fetch it again",
                        text);
    return abx_fail_errno(err, ABX_IMAGE_STEP, "image %s: use the store", text);
}
