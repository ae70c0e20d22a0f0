/* A `changes` folder, once its sandbox has ended. */
#include <fcntl.h>
#include <sys/file.h>

#include "base/error.h"
#include "changes/changes.h"
#include "wire/changes.h"

#define STEP "changes"

static int open_folder(const char *path, sandbox_error *err)
{
    if (!path || !path[0])
        return abx_refuse(err, STEP, "the folder of the changes is NULL or empty");
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? abx_fail_file(err, STEP, "changes %s", path) : folder;
}

static int refuse_empty_folder(int folder, const char *path, sandbox_error *err)
{
    bool busy = flock(folder, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    flock(folder, LOCK_UN);
    return abx_fail(err, SANDBOX_ERR_FILE, ENOENT, STEP, "changes %s: %s", path,
                    busy ? "its sandbox is still running, and saves them when it ends"
                         : "no sandbox has left changes there");
}

/* The file names the folders to write to, so it has to be the caller's own. */
int sandbox_changes_open(const char *folder, sandbox_changes **changes, sandbox_error *err)
{
    struct stat status;
    if (!changes)
        return abx_refuse(err, STEP, "the place for the changes is NULL");
    *changes = NULL;
    ABX_AUTO_FD place = open_folder(folder, err);
    ABX_TRY(place);
    ABX_AUTO_FD file =
        openat(place, ABX_CHANGES_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return refuse_empty_folder(place, folder, err);
    if (file < 0 || fstat(file, &status) < 0)
        return abx_fail_file(err, STEP, "changes %s: open its " ABX_CHANGES_FILE, folder);
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return abx_fail(err, SANDBOX_ERR_FILE, EPERM, STEP,
                        "changes %s: its " ABX_CHANGES_FILE
                        " isn't a file of this user's; open them as the user who made the sandbox",
                        folder);
    ABX_TRY(abx_load_changes(abx_take_fd(&file), NULL, changes, err));
    ((struct abx_changes *)*changes)->folder = abx_take_fd(&place);
    return 0;
}

int sandbox_changes_discard(const char *folder, sandbox_error *err)
{
    ABX_AUTO_FD place = open_folder(folder, err);
    ABX_TRY(place);
    if (unlinkat(place, ABX_CHANGES_FILE, 0) < 0)
        return errno == ENOENT
                   ? refuse_empty_folder(place, folder, err)
                   : abx_fail_file(err, STEP, "changes %s: remove its " ABX_CHANGES_FILE, folder);
    unlinkat(place, ABX_CHANGES_MARK, 0);
    unlinkat(AT_FDCWD, folder, AT_REMOVEDIR);
    return 0;
}
