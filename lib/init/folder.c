#include "init/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/file.h"
#include "init/system.h"

enum {
    DEEPEST = 32,
    PATIENCE = 3
};

const char *const abx_own_places[ABX_OWN_PLACES] = {ABX_OWN_WORKSPACE, ABX_OWN_HOME, ABX_OWN_TMP};

static int furnish(const struct abx_policy *policy)
{
    const char *folder = policy->text + policy->private_folder;
    ABX_TRY(mkdir(folder, 0700));
    ABX_TRY(chdir(folder));
    for (size_t i = 0; i < ABX_OWN_PLACES; i++)
        ABX_TRY(mkdir(abx_own_places[i], 0755));
    if (policy->python)
        ABX_TRY(abx_link_python(ABX_OWN_PYTHON_LINKS, policy->text + policy->python));
    return abx_write_new(ABX_OWN_GIT_SETTINGS, "[user]\nname = Agent\nemail = " ABX_GUEST_USER
                                               "@" ABX_HOST_NAME ".localdomain\n");
}

int abx_folder_make(const struct abx_policy *policy, sandbox_error *err)
{
    if (furnish(policy) < 0)
        return abx_fail_errno(err, "folder", "make the private folder %s; TMPDIR says where",
                              policy->text + policy->private_folder);
    struct statvfs filesystem;
    if (statvfs(".", &filesystem) == 0 && (filesystem.f_flag & ST_NOEXEC))
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EACCES, "folder",
                        "the guest could run nothing that it builds, since %s is on a noexec "
                        "mount; set TMPDIR to another",
                        policy->text + policy->private_folder);
    return 0;
}

DIR *abx_folder_enter(int parent, const char *name, mode_t rights, int *mode)
{
    struct stat status;
    *mode = -1;
    ABX_AUTO_FD folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0)
        return NULL;
    if ((status.st_mode & rights) != rights &&
        chmod(abx_link_to(folder).text, (status.st_mode & 0777) | rights) == 0)
        *mode = (int)(status.st_mode & 01777);
    return abx_open_dir_at(folder, ".", 0);
}

struct removal {
    int top;
    unsigned lifted;
    bool progress;
};

/* What lies too deep is moved to the top, for the next pass, so that a tree of any depth goes. */
// NOLINTNEXTLINE(misc-no-recursion)
static void remove_tree(struct removal *removal, int parent, const char *name, int depth)
{
    int mode = 0;
    char lifted[32];
    ABX_AUTO_DIR *listing = abx_folder_enter(parent, name, S_IRWXU, &mode);
    if (listing && depth == DEEPEST) {
        (void)snprintf(lifted, sizeof lifted, "deep-%u", removal->lifted++);
        removal->progress |= renameat(parent, name, removal->top, lifted) == 0;
        return;
    }
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        if (unlinkat(dirfd(listing), entry->d_name, 0) == 0)
            removal->progress = true;
        else if (errno == EISDIR)
            remove_tree(removal, dirfd(listing), entry->d_name, depth + 1);
    }
    removal->progress |= unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool abx_folder_remove(const struct abx_policy *policy)
{
    const char *folder = policy->text + policy->private_folder;
    struct removal removal = {0};
    for (int stalls = 0; stalls < PATIENCE; stalls += !removal.progress) {
        ABX_AUTO_FD top = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (top < 0 && errno == ENOENT)
            return true;
        removal.top = top;
        removal.progress = false;
        remove_tree(&removal, AT_FDCWD, folder, 0);
    }
    return false;
}
