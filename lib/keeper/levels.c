#include "keeper/levels.h"

#include "base/error.h"
#include "keeper/obstacles.h"

static const char *need_of(uint64_t layer, const struct abx_guest *guest)
{
    switch (layer) {
    case SANDBOX_LAYER_NAMESPACES:
    case SANDBOX_LAYER_READ_ONLY_ROOT:
        return "isolation=namespaces";
    case SANDBOX_LAYER_OWN_KERNEL:
        return "isolation=gvisor or microvm";
    case SANDBOX_LAYER_LANDLOCK:
        return abx_level_of(guest) == SANDBOX_ISOLATION_GVISOR
                   ? "another level than gvisor, whose runsc can't run under Landlock"
                   : "a kernel with Landlock enabled";
    case SANDBOX_LAYER_WATCHDOG:
        return "there to be no memory cgroup";
    case SANDBOX_LAYER_OWN_USER:
        return "a caller that is root, with ids to spare, and mounts that a stranger can use";
    case SANDBOX_LAYER_CLOSED_SOCKETS:
        return "Landlock ABI 9, or no mounted folder";
    case SANDBOX_LAYER_OWN_PROC:
        return guest->in_place ? "isolation=namespaces" : "a container that doesn't mask its /proc";
    case SANDBOX_LAYER_NOT_ROOT:
        return "mounts and a TMPDIR that some other user can use, and the right to become that "
               "user";
    default:
        return "a writable cgroup with that controller; see cgroup_parent";
    }
}

static int check_required(const struct abx_guest *guest, sandbox_error *err)
{
    uint64_t missing = guest->policy->require & ~guest->layers;
    uint64_t layer = missing & -missing;
    if (!missing)
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "require",
                    "the required layer %s is absent: it needs %s. `agentbox doctor` gives the fix",
                    sandbox_layer_name(layer), need_of(layer, guest));
}

static int attempt(struct abx_guest *guest, bool in_place, const struct abx_fds *sources,
                   const struct abx_cgroup_home *home, sandbox_error *err)
{
    int status = abx_guest_start(guest, in_place, sources, home, err);
    if (status < 0 && !in_place)
        status = abx_name_obstacle(err, guest->policy->isolation != SANDBOX_ISOLATION_AUTO);
    if (status == 0)
        status = check_required(guest, err);
    if (status < 0)
        abx_guest_end(guest);
    return status;
}

/* Only what the machine lacks is a reason to go lower: not a shortage, which passes, nor a bad
 * policy. */
int abx_start_at_best_level(struct abx_guest *guest, const struct abx_fds *sources,
                            const struct abx_cgroup_home *home, sandbox_error *err)
{
    const struct abx_policy *policy = guest->policy;
    struct abx_cgroup_home chosen;
    if (guest->init_pid > 0 && abx_guest_resume(guest, sources) == 0 &&
        check_required(guest, NULL) == 0)
        return 0;
    if (guest->init_pid > 0)
        abx_guest_end(guest);
    if (policy->cgroup_parent && !policy->tenant) { /* whose cgroup lies beneath it already */
        ABX_TRY(abx_cgroup_adopt_home(&chosen, policy->text + policy->cgroup_parent, err));
        abx_cgroup_sweep(&chosen);
        home = &chosen;
    }
    int status =
        attempt(guest, policy->isolation == SANDBOX_ISOLATION_LANDLOCK, sources, home, err);
    if (status != SANDBOX_ERR_UNAVAILABLE || policy->isolation != SANDBOX_ISOLATION_AUTO ||
        !abx_is_lasting(err))
        return status;

    sandbox_error first = *err;
    sandbox_error second = {0};
    *err = second;
    status = attempt(guest, true, sources, home, &second);
    if (status < 0)
        abx_describe(err, status, second.errnum, second.step,
                     "%s. Nor can the namespaces level start: %s", second.message, first.message);
    return status;
}
