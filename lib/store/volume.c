/*
 * DATA/volumes-1/OWNER/NAME/files, where OWNER is "-" or a tenant's name after a "+". NAME's own
 * folder, which no guest sees, takes the locks. Removal begins by renaming it to start with a dot.
 */
#include "store/volume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "ledger/ledger.h"
#include "store/catalog.h"
#include "store/folder.h"

#define STEP "volume"
#define FILES "files"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

enum {
    LONGEST_NAME = 128,
    NOBODY = 65534,
};

static int check_name(const char *name, sandbox_error *err)
{
    size_t length = name ? strspn(name, NAME_CHARACTERS) : 0;
    if (length == 0 || length > LONGEST_NAME || name[length] || name[0] == '.' || name[0] == '-')
        return abx_refuse(
            err, STEP,
            "volume '%.140s': a name is 1 to %d letters, digits and . _ - @, and starts "
            "with neither . nor -",
            name ?: "", LONGEST_NAME);
    return 0;
}

/* Unless it is to be made, a missing one is SANDBOX_ERR_FILE. */
static int open_shelf(const char *tenant, const char *data_folder, bool make, sandbox_error *err)
{
    char owner[NAME_MAX + 1] = "-";
    if (tenant) {
        ABX_TRY(abx_check_tenant_name(tenant, err));
        (void)snprintf(owner, sizeof owner, "+%s", tenant);
    }
    ABX_AUTO_FD store = abx_open_store(data_folder, "volumes-1", make, err);
    ABX_TRY(store);
    int shelf = abx_open_subfolder(store, owner, make);
    if (shelf < 0 && errno == ENOENT && !make)
        return abx_fail_file(err, STEP, "there are no volumes");
    return shelf < 0 ? abx_fail_errno(err, STEP, "open the folder of volumes") : shelf;
}

/* Root's guests must leave no file of root's. Where root has no such id to give, its guests are
 * root's id anyway. */
static int furnish(int volume)
{
    struct stat status;
    if (mkdirat(volume, FILES, 0755) < 0 && errno != EEXIST)
        return -1;
    ABX_TRY(fstatat(volume, FILES, &status, AT_SYMLINK_NOFOLLOW));
    if (status.st_uid == 0 && fchownat(volume, FILES, NOBODY, NOBODY, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != EINVAL && errno != EPERM)
        return -1;
    return 0;
}

static bool is_still_at(int shelf, const char *name, int volume)
{
    struct stat held;
    struct stat named;
    return fstat(volume, &held) == 0 && fstatat(shelf, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino;
}

/* A removal holds its lock for one rename. */
static int lock_shared(int shelf, const char *name)
{
    for (int tries = 0; tries < 100; tries++) {
        ABX_AUTO_FD volume = abx_open_subfolder(shelf, name, true);
        if (volume >= 0 && flock(volume, LOCK_SH) == 0) {
            if (is_still_at(shelf, name, volume))
                return abx_take_fd(&volume);
        } else if (errno != ENOENT && errno != EINTR) {
            return -1;
        }
    }
    errno = EBUSY;
    return -1;
}

static int name_files(int folder, const char *name, char path[PATH_MAX])
{
    ABX_TRY(abx_path_of(folder, path));
    size_t used = strlen(path);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(path + used, PATH_MAX - used, "/%s/" FILES, name) < PATH_MAX - used
               ? 0
               : -1;
}

int abx_hold_volume(const char *name, const char *tenant, const char *data_folder,
                    char path[PATH_MAX], sandbox_error *err)
{
    ABX_TRY(check_name(name, err));
    ABX_AUTO_FD shelf = open_shelf(tenant, data_folder, true, err);
    ABX_TRY(shelf);
    ABX_AUTO_FD volume = lock_shared(shelf, name);
    if (volume < 0 || furnish(volume) < 0 || name_files(shelf, name, path) < 0)
        return abx_fail_errno(err, STEP, "volume %s: make or open it", name);
    return abx_take_fd(&volume);
}

int sandbox_volume_create(const sandbox_store *store, const char *name, sandbox_error *err)
{
    char path[PATH_MAX];
    sandbox_store owner;
    ABX_TRY(abx_read_store(&owner, store, err));
    ABX_AUTO_FD volume = abx_hold_volume(name, owner.tenant, owner.data_folder, path, err);
    ABX_TRY(volume);
    flock(volume, LOCK_UN); /* or a child that another thread has just forked would keep it */
    return 0;
}

static int list_shelf(int shelf, sandbox_catalog *catalog, sandbox_error *err)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(shelf, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        char path[PATH_MAX];
        struct stat status;
        if (check_name(entry->d_name, NULL) < 0)
            continue;
        bool found = fstatat(shelf, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
        if (!found && errno != ENOENT)
            break;
        if (!found || !S_ISDIR(status.st_mode))
            continue;
        int64_t made = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
        if (name_files(shelf, entry->d_name, path) < 0)
            break;
        if (!abx_catalog_add(catalog, &(sandbox_stored){entry->d_name, "", path, 0, made}))
            return abx_no_memory(err);
    }
    return errno == 0 ? 0 : abx_fail_errno(err, STEP, "list the volumes");
}

int sandbox_volume_list(const sandbox_store *store, sandbox_catalog **volumes, sandbox_error *err)
{
    sandbox_store owner;
    if (!volumes)
        return abx_refuse(err, STEP, "the place for the list is NULL");
    *volumes = NULL;
    ABX_TRY(abx_read_store(&owner, store, err));
    ABX_AUTO_CATALOG *catalog = abx_catalog_new();
    if (!catalog)
        return abx_no_memory(err);
    ABX_AUTO_FD shelf = open_shelf(owner.tenant, owner.data_folder, false, err);
    if (shelf != SANDBOX_ERR_FILE)
        ABX_TRY(shelf < 0 ? shelf : list_shelf(shelf, catalog, err));
    *volumes = catalog;
    catalog = NULL;
    return 0;
}

/* That includes what an earlier removal was killed in the middle of. */
static void empty_trash(int shelf)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(shelf, ".", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
        if (entry->d_name[0] == '.')
            abx_remove_tree(shelf, entry->d_name);
}

static int move_to_trash(int shelf, const char *name, char trash[32])
{
    struct stat status;
    ABX_AUTO_FD volume = abx_open_subfolder(shelf, name, false);
    if (volume < 0 || flock(volume, LOCK_EX | LOCK_NB) < 0 || fstat(volume, &status) < 0)
        return -1;
    (void)snprintf(trash, 32, ".%llu", (unsigned long long)status.st_ino);
    int moved = is_still_at(shelf, name, volume) ? renameat(shelf, name, shelf, trash)
                                                 : (errno = ENOENT, -1);
    flock(volume, LOCK_UN);
    return moved;
}

int sandbox_volume_remove(const sandbox_store *store, const char *name, sandbox_error *err)
{
    char trash[32];
    sandbox_store owner;
    ABX_TRY(abx_read_store(&owner, store, err));
    ABX_TRY(check_name(name, err));
    ABX_AUTO_FD shelf = open_shelf(owner.tenant, owner.data_folder, false, err);
    if (shelf != SANDBOX_ERR_FILE)
        ABX_TRY(shelf);
    int errnum = shelf < 0 ? ENOENT : move_to_trash(shelf, name, trash) < 0 ? errno : 0;
    if (shelf >= 0)
        empty_trash(shelf);
    if (errnum == ENOENT)
        return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, STEP, "there is no volume %s%s%s", name,
                        owner.tenant ? " of tenant " : "", owner.tenant ?: "");
    if (errnum == EWOULDBLOCK)
        return abx_fail(err, SANDBOX_ERR_FILE, EBUSY, STEP,
                        "volume %s is in use; destroy the sandboxes and pools that have it", name);
    errno = errnum ?: ENOTEMPTY;
    return errnum == 0 && abx_remove_tree(shelf, trash)
               ? 0
               : abx_fail_file(err, STEP, "volume %s: remove its files", name);
}
