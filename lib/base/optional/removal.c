#include "base/optional/removal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

enum {
    DEEPEST = 32,
    PATIENCE = 3
};

DIR *abx_enter_folder(int parent, const char *name, mode_t rights, int *mode)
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
    ABX_AUTO_DIR *listing = abx_enter_folder(parent, name, S_IRWXU, &mode);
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

bool abx_remove_tree(int parent, const char *name)
{
    struct removal removal = {0};
    for (int stalls = 0; stalls < PATIENCE; stalls += !removal.progress) {
        ABX_AUTO_FD top = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (top < 0 && errno == ENOENT)
            return true;
        removal.top = top;
        removal.progress = false;
        remove_tree(&removal, parent, name, 0);
    }
    return false;
}
