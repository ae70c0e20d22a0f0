#include "keeper/optional/room.h"

#include <grp.h>
#include <sys/stat.h>

#include "keeper/birth.h"
#include "keeper/guest.h"

/* A root caller's init has no group but that of the runtime's device, if that isn't root's. */
static bool lend_device(const struct abx_runtime *runtime)
{
    struct stat device;
    return runtime && runtime->device && stat(runtime->device, &device) == 0 &&
           device.st_gid != 0 && setgroups(1, &device.st_gid) == 0;
}

int abx_bear_room(struct abx_guest *guest, struct abx_blueprint *blueprint,
                  const struct abx_cgroup_home *home, sandbox_error *err)
{
    guest->runtime = blueprint->room.runtime = abx_runtime_of(guest->policy->isolation);
    blueprint->room.unmetered = home->version == 0 || home->folder_of[ABX_CG_CPU] < 0;
    bool lent = lend_device(guest->runtime);
    int status = abx_bear_init(guest, blueprint, NULL, err);
    if (lent)
        setgroups(0, NULL);
    return status;
}

int abx_limit_room(struct abx_guest *guest, sandbox_error *err)
{
    struct abx_limits *whole = &guest->whole;
    if (whole->memory != SANDBOX_UNLIMITED)
        whole->memory += guest->runtime->extra_memory(guest->limits);
    whole->pids = guest->runtime->tasks(guest->limits);
    struct abx_limits starting = *whole; /* see abx_await_kernel */
    starting.millicpus = SANDBOX_UNLIMITED;
    return abx_cgroup_limit(&guest->cgroup, &starting, whole->pids, err);
}
