#include "keeper/optional/required.h"

#include "base/error.h"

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

int abx_check_required(const struct abx_guest *guest, sandbox_error *err)
{
    uint64_t missing = guest->policy->require & ~guest->layers;
    uint64_t layer = missing & -missing;
    if (!missing)
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "require",
                    "the required layer %s is absent: it needs %s. `agentbox doctor` gives the fix",
                    sandbox_layer_name(layer), need_of(layer, guest));
}
