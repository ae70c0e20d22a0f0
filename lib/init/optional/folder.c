#include "init/optional/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/optional/removal.h"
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
