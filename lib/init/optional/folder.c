#include "init/optional/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/optional/removal.h"
#include "init/optional/links.h"
#include "init/system.h"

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

bool abx_folder_remove(const struct abx_policy *policy)
{
    return abx_remove_tree(AT_FDCWD, policy->text + policy->private_folder);
}

static int describe_place(struct abx_place *place, int fd)
{
    char path[PATH_MAX];
    struct stat status;
    if (abx_path_of(fd, path) < 0 || fstat(fd, &status) < 0)
        return -1;
    *place = (struct abx_place){strdup(path), status.st_dev, status.st_ino};
    return place->path ? 0 : -1;
}

int abx_brief_broker(struct abx_broker *broker, const struct abx_blueprint *blueprint)
{
    static struct abx_place all[ABX_OWN_PLACES + ABX_MAX_MOUNTS + 1];
    struct abx_place *places = all;
    broker->view.groups = true;
    broker->sockets = blueprint->policy->text + blueprint->policy->private_folder;
    broker->writable = all;
    ABX_AUTO_FD folder = open("..", O_PATH | O_CLOEXEC);
    ABX_TRY(folder);
    for (size_t i = 0; i < ABX_OWN_PLACES; i++) {
        ABX_AUTO_FD own = openat(folder, abx_own_places[i], O_PATH | O_CLOEXEC);
        ABX_TRY(own < 0 ? -1 : describe_place(places++, own));
    }
    for (size_t i = 0; i < blueprint->policy->mount_count; i++)
        if (blueprint->policy->mounts[i].writable)
            ABX_TRY(describe_place(places++, blueprint->sources.fd[i]));
    return 0;
}
