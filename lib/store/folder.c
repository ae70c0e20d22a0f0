#include "store/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/sized.h"

int abx_read_store(sandbox_store *store, const sandbox_store *given, sandbox_error *err)
{
    return abx_read_sized(store, sizeof *store, given, "sandbox_store", err);
}

int abx_name_data_folder(char path[PATH_MAX], const char *given, sandbox_error *err)
{
    const char *data = secure_getenv("XDG_DATA_HOME");
    const char *home = secure_getenv("HOME");
    int length = 0;
    if (given)
        length = snprintf(path, PATH_MAX, "%s", given);
    else if (data && data[0] == '/')
        length = snprintf(path, PATH_MAX, "%s/agentbox", data);
    else if (home && home[0] == '/')
        length = snprintf(path, PATH_MAX, "%s/.local/share/agentbox", home);
    else
        return abx_refuse(err, "data_folder",
                          "there is no place for images and volumes: set data_folder, "
                          "XDG_DATA_HOME or HOME");
    if (length == 0 || length > PATH_MAX / 2)
        return abx_refuse(err, "data_folder", "data_folder is empty or too long");
    return 0;
}

int abx_open_subfolder(int parent, const char *name, bool make)
{
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int folder = openat(parent, name, flags);
    if (folder < 0 && errno == ENOENT && make &&
        (mkdirat(parent, name, 0700) == 0 || errno == EEXIST))
        folder = openat(parent, name, flags);
    return folder;
}

int abx_open_store(const char *given, const char *part, bool make, sandbox_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    ABX_TRY(abx_name_data_folder(path, given, err));
    ABX_AUTO_FD top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0 && errno == ENOENT && make && abx_make_folders(path, 0700) == 0)
        top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ABX_AUTO_FD store = top < 0 ? -1 : abx_open_subfolder(top, part, make);
    if (store < 0 && errno == ENOENT && !make)
        return abx_fail_file(err, "data_folder", "nothing is stored in %s/%s", path, part);
    if (store < 0 || fstat(store, &status) < 0)
        return abx_fail_errno(err, "data_folder", "data_folder: open %s/%s", path, part);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EPERM, "data_folder",
                        "data_folder: %s/%s must be this user's, and closed to others (chmod 700)",
                        path, part);
    return abx_take_fd(&store);
}
