#include "confine/confine.h"

#include <cap-ng.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/kernel.h"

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

int abx_limit_resources(const struct abx_confinement *plan, sandbox_error *err)
{
    for (size_t i = 0; i < ABX_COUNT(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) < 0)
            return abx_fail_errno(err, "rlimits", "read a resource limit");
        limit.rlim_cur = limit.rlim_max = ABX_MIN(limit.rlim_max, limits[i].most);
        /* gVisor refuses those that it doesn't model. */
        if (setrlimit(limits[i].resource, &limit) < 0 && !(plan->own_kernel && errno == EPERM))
            return abx_fail_errno(err, "rlimits", "lower a resource limit");
    }
    return 0;
}

/* Not through libcap-ng, which reports success when it has stopped halfway through this set. */
int abx_empty_bounding_set(void)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    return errno == EINVAL && capability > CAP_SYS_ADMIN ? 0 : -1;
}

/* Outside a user namespace, and as a deputy, init has already seen to the bounding set. */
static int drop_capabilities(const struct abx_confinement *plan, sandbox_error *err)
{
    capng_clear(CAPNG_SELECT_CAPS);
    if ((!plan->filter.in_place && !plan->own_kernel && abx_empty_bounding_set() < 0) ||
        capng_apply(CAPNG_SELECT_CAPS) != 0 || abx_capabilities() != 0)
        return abx_fail_errno(err, "capabilities", "drop the guest's capabilities");
    return 0;
}

static int forbid_new_privileges(sandbox_error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return abx_fail_errno(err, "no_new_privs", "forbid new privileges");
    return 0;
}

static int enter_landlock(const struct abx_confinement *plan, sandbox_error *err)
{
    if (plan->landlock_abi > 0 && abx_ruleset_enforce(plan->for_init) < 0)
        return abx_fail_errno(err, "landlock", "apply the Landlock rules");
    return 0;
}

static int filter_system_calls(const struct abx_confinement *plan, sandbox_error *err)
{
    if (abx_load_helper_filter(&plan->filter) < 0)
        return abx_fail_errno(err, "seccomp", "load the system call filter");
    return 0;
}

/* Order matters: Landlock and seccomp need no_new_privs. */
int abx_lock_down(const struct abx_confinement *plan, uint64_t *layers, sandbox_error *err)
{
    ABX_TRY(abx_limit_resources(plan, err));
    ABX_TRY(drop_capabilities(plan, err));
    ABX_TRY(forbid_new_privileges(err));
    ABX_TRY(enter_landlock(plan, err));
    ABX_TRY(filter_system_calls(plan, err));

    *layers |= SANDBOX_LAYER_RLIMITS | SANDBOX_LAYER_NO_CAPABILITIES | SANDBOX_LAYER_NO_NEW_PRIVS |
               SANDBOX_LAYER_SECCOMP | (plan->landlock_abi > 0 ? SANDBOX_LAYER_LANDLOCK : 0);
    return 0;
}
