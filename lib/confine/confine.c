#include "confine/confine.h"

#include <cap-ng.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/kernel.h"
#include "filters.h" /* compiled from syscalls.c when the library is built */

/* These hold for every process. Those that depend on the options are in runner/launch.c. */
static const struct {
    __rlimit_resource_t resource;
    rlim_t most;
} limits[] = {
    /* Not 0: only 1 also stops the kernel from piping a dump to a handler on the host. */
    {RLIMIT_CORE, 1},
    {RLIMIT_NICE, 0},
    {RLIMIT_RTPRIO, 0},
    /* The kernel counts these three against the caller's user too. */
    {RLIMIT_SIGPENDING, 1024},
    {RLIMIT_MSGQUEUE, 128 << 10},
    {RLIMIT_MEMLOCK, 1 << 20},
};

static int limit_resources(sandbox_error *err)
{
    for (size_t i = 0; i < ABX_COUNT(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) < 0)
            return abx_fail_errno(err, "rlimits", "read a resource limit");
        limit.rlim_cur = limit.rlim_max = ABX_MIN(limit.rlim_max, limits[i].most);
        if (setrlimit(limits[i].resource, &limit) < 0)
            return abx_fail_errno(err, "rlimits", "lower a resource limit");
    }
    return 0;
}

/* libcap-ng reports success when it has stopped halfway through this set. */
static bool is_bounding_set_empty(void)
{
    int capability = 0;
    int held = 0;
    while ((held = prctl(PR_CAPBSET_READ, capability, 0, 0, 0)) == 0)
        capability++;
    return held < 0 && errno == EINVAL && capability > CAP_SYS_ADMIN;
}

static int drop_capabilities(sandbox_error *err)
{
    capng_clear(CAPNG_SELECT_ALL);
    if (capng_apply(CAPNG_SELECT_ALL) != 0 || abx_capabilities() != 0 || !is_bounding_set_empty())
        return abx_fail_errno(err, "capabilities", "drop the guest's capabilities");
    return 0;
}

static int forbid_new_privileges(sandbox_error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return abx_fail_errno(err, "no_new_privs", "forbid new privileges");
    return 0;
}

static int filter_system_calls(const struct abx_confinement *plan, sandbox_error *err)
{
    struct sock_fprog usual = {ABX_COUNT(usual_filter), (struct sock_filter *)usual_filter};
    struct sock_fprog strict = {ABX_COUNT(no_setuid_filter),
                                (struct sock_filter *)no_setuid_filter};
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, plan->host_writable ? &strict : &usual) <
        0)
        return abx_fail_errno(err, "seccomp", "load the system call filter");
    return 0;
}

/* Order matters: Landlock and seccomp need no_new_privs. */
int abx_lock_down(struct abx_confinement *plan, sandbox_error *err)
{
    ABX_TRY(limit_resources(err));
    ABX_TRY(drop_capabilities(err));
    ABX_TRY(forbid_new_privileges(err));
    ABX_TRY(abx_restrict_filesystem(plan, err));
    ABX_TRY(filter_system_calls(plan, err));

    plan->layers |= SANDBOX_LAYER_RLIMITS | SANDBOX_LAYER_NO_CAPABILITIES |
                    SANDBOX_LAYER_NO_NEW_PRIVS | SANDBOX_LAYER_SECCOMP;
    if (!plan->host_folders)
        plan->layers |= SANDBOX_LAYER_CLOSED_SOCKETS;
    return 0;
}
