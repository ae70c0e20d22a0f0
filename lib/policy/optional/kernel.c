#include "policy/optional/kernel.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "policy/optional/holds.h"
#include "policy/optional/rules.h"
#include "store/folder.h"

static int lock_current(int store)
{
    ABX_AUTO_FD folder = openat(store, "current", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_SH | LOCK_NB) < 0 ||
        faccessat(folder, "kernel", R_OK, AT_EACCESS) < 0)
        return -1;
    return abx_take_fd(&folder);
}

static int refuse_as_absent(const char *data_folder, sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOENT, "isolation",
                    "no guest kernel has been prepared: run agentbox kernel prepare%s%.200s",
                    data_folder ? " --data-folder " : "", data_folder ?: "");
}

int abx_hold_kernel(const char *data_folder, sandbox_error *err)
{
    sandbox_error failure = {0};
    ABX_AUTO_FD store = abx_open_store(data_folder, "kernel-1", false, &failure);
    if (store < 0)
        return store == SANDBOX_ERR_FILE ? refuse_as_absent(data_folder, err)
                                         : abx_relay_error(err, &failure);
    int folder = lock_current(store);
    if (folder < 0) /* it may have been replaced just then */
        folder = lock_current(store);
    if (folder < 0 && errno == ENOENT)
        return refuse_as_absent(data_folder, err);
    return folder < 0 ? abx_fail_errno(err, "isolation", "open the guest kernel") : folder;
}

int abx_add_kernel(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                   const sandbox_options *options, sandbox_error *err)
{
    struct abx_mount mount = {.guest = ABX_KERNEL_FOLDER, .exact = true};
    int folder = abx_hold_kernel(options->data_folder, err);
    ABX_TRY(folder);
    if (!abx_holds_add(&outlook->holds, folder))
        return abx_no_memory(err);
    if (abx_path_of(folder, mount.host) < 0)
        return abx_fail_errno(err, "isolation", "find where the guest kernel lies");
    ABX_TRY(abx_keep_from_guest(policy, sources, "data_folder", mount.host, false, err));
    return abx_add_mount(policy, sources, &mount, err);
}
