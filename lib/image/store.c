#include "image/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "store/folder.h"

#define IMAGES "images"
#define STAGING "staging"
#define RETRY_TIME (10 * ABX_MILLISECOND)

struct path {
    char text[96];
};

static struct path path_of_image(const char *id)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, IMAGES "/%.64s", id + strlen(ABX_ID_PREFIX));
    return path;
}

int abx_open_images(const char *data_folder, bool make, sandbox_error *err)
{
    static const char *const parts[] = {ABX_NAMES, IMAGES, STAGING};
    ABX_AUTO_FD store = abx_open_store(data_folder, "images-1", make, err);
    ABX_TRY(store);
    for (size_t i = 0; make && i < ABX_COUNT(parts); i++)
        if (mkdirat(store, parts[i], 0700) < 0 && errno != EEXIST)
            return abx_fail_errno(err, "data_folder", "data_folder: make images-1/%s", parts[i]);
    return abx_take_fd(&store);
}

/* Closing isn't enough: a child that another thread has forked would keep the lock. */
void abx_unlock(int *lock)
{
    int saved = errno;
    if (*lock >= 0)
        flock(*lock, LOCK_UN);
    errno = saved;
    abx_close(lock);
}

/* flock has no timeout but a signal, which isn't ours to send. */
static bool pause_until(int64_t deadline)
{
    bool in_time = abx_now() < deadline;
    if (in_time)
        abx_poll(NULL, 0, ABX_MIN(deadline, abx_after(RETRY_TIME)));
    errno = ETIMEDOUT;
    return in_time;
}

int abx_lock_store(int store, int64_t deadline)
{
    ABX_AUTO_FD lock = abx_open_subfolder(store, ".", false);
    ABX_TRY(lock);
    while (flock(lock, LOCK_EX | LOCK_NB) < 0)
        if (errno != EWOULDBLOCK || !pause_until(deadline))
            return -1;
    return abx_take_fd(&lock);
}

/* ENOENT if the folder was moved or removed on the way to its lock. */
static int lock_folder(int parent, const char *path, int kind, bool make)
{
    struct stat held;
    struct stat named;
    ABX_AUTO_LOCK folder = abx_open_subfolder(parent, path, make);
    if (folder < 0 || flock(folder, kind | LOCK_NB) < 0 || fstat(folder, &held) < 0 ||
        fstatat(parent, path, &named, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    errno = ENOENT;
    return held.st_ino == named.st_ino ? abx_take_fd(&folder) : -1;
}

int abx_image_folder(int store, const char *id)
{
    return abx_open_subfolder(store, path_of_image(id).text, false);
}

int abx_hold_image(int store, const char *id)
{
    int image = lock_folder(store, path_of_image(id).text, LOCK_SH, false);
    if (image < 0 && errno == EWOULDBLOCK)
        errno = ENOENT;
    return image;
}

/* By descriptor, since its name is another's to take as soon as it is gone. */
static void empty(int folder)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(folder, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
        if (unlinkat(folder, entry->d_name, 0) < 0 && errno == EISDIR)
            abx_remove_tree(folder, entry->d_name);
}

int abx_begin_staging(struct abx_staging *staging, int store, const char *name, int64_t deadline)
{
    staging->store = store;
    (void)snprintf(staging->path, sizeof staging->path, STAGING "/%s", abx_key_of(name).text);
    while ((staging->folder = lock_folder(store, staging->path, LOCK_EX, true)) < 0)
        if ((errno != EWOULDBLOCK && errno != ENOENT) || !pause_until(deadline))
            return -1;
    empty(staging->folder);
    return 0;
}

void abx_end_staging(struct abx_staging *staging)
{
    if (staging->folder < 0)
        return;
    empty(staging->folder);
    unlinkat(staging->store, staging->path, AT_REMOVEDIR);
    abx_unlock(&staging->folder);
}

static int sync_part(int store, const char *part)
{
    ABX_AUTO_FD folder = abx_open_subfolder(store, part, false);
    return folder < 0 ? -1 : fsync(folder);
}

int abx_sync_names(int store)
{
    return sync_part(store, ABX_NAMES);
}

int abx_publish(const struct abx_staging *staging, const struct abx_name *name)
{
    struct abx_name by_id = {0};
    memcpy(by_id.id, name->id, sizeof name->id);
    memcpy(by_id.text, name->id, sizeof name->id);
    int store = staging->store;
    if (renameat(staging->folder, ABX_STAGED_IMAGE, store, path_of_image(name->id).text) < 0 &&
        errno != ENOTEMPTY && errno != EEXIST)
        return -1;
    ABX_TRY(sync_part(store, IMAGES));
    ABX_TRY(abx_set_name(store, &by_id));
    ABX_TRY(abx_set_name(store, name));
    return abx_sync_names(store);
}

static bool is_named(const struct abx_buffer *names, const char *id)
{
    const struct abx_name *name = NULL;
    for (size_t i = 0; (name = abx_nth_name(names, i)); i++)
        if (strcmp(name->id, id) == 0 && strcmp(name->text, id) != 0)
            return true;
    return false;
}

/* It leaves in one step, so a kill during the slow part leaves no half of an image. */
static void retire(int store, const char *id)
{
    struct stat status;
    struct path rubbish;
    abx_drop_name(store, id);
    ABX_AUTO_LOCK image = lock_folder(store, path_of_image(id).text, LOCK_EX, false);
    if (image < 0 || fstat(image, &status) < 0)
        return;
    (void)snprintf(rubbish.text, sizeof rubbish.text, STAGING "/%llu",
                   (unsigned long long)status.st_ino);
    if (renameat(store, path_of_image(id).text, store, rubbish.text) == 0)
        sync_part(store, IMAGES);
}

static void retire_unnamed(int store, int64_t deadline)
{
    ABX_AUTO_BUFFER names = {0};
    ABX_AUTO_LOCK lock = abx_lock_store(store, deadline);
    if (lock < 0 || abx_read_names(store, &names) < 0)
        return;
    ABX_AUTO_DIR *listing = abx_open_dir_at(store, IMAGES, O_NOFOLLOW);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        char id[sizeof ABX_ID_PREFIX + sizeof entry->d_name];
        (void)snprintf(id, sizeof id, ABX_ID_PREFIX "%s", entry->d_name);
        if (abx_is_image_id(id) && !is_named(&names, id))
            retire(store, id);
    }
}

void abx_sweep(int store, int64_t deadline)
{
    retire_unnamed(store, deadline);
    ABX_AUTO_DIR *listing = abx_open_dir_at(store, STAGING, O_NOFOLLOW);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        struct abx_staging abandoned = {.store = store};
        (void)snprintf(abandoned.path, sizeof abandoned.path, STAGING "/%.64s", entry->d_name);
        abandoned.folder = lock_folder(store, abandoned.path, LOCK_EX, false);
        abx_end_staging(&abandoned);
    }
}
