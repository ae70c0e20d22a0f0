#include "init/optional/doors.h"

#include <fcntl.h>
#include <stdio.h>

#include "wire/pool.h"

/* No process but init itself can open these, since it isn't dumpable. */
int abx_open_doors(struct abx_fds *doors, const struct abx_confinement *plan)
{
    static const char *const names[] = {
        [ABX_DOOR_PID] = "pid",      [ABX_DOOR_USER] = "user", [ABX_DOOR_MOUNT] = "mnt",
        [ABX_DOOR_NETWORK] = "net",  [ABX_DOOR_IPC] = "ipc",   [ABX_DOOR_UTS] = "uts",
        [ABX_DOOR_CGROUP] = "cgroup"};
    for (size_t i = 0; i < ABX_COUNT(names); i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "/proc/self/ns/%s", names[i]);
        ABX_TRY(doors->fd[doors->count++] = open(path, O_RDONLY | O_CLOEXEC));
    }
    abx_fds_add(doors, plan->landlock_abi > 0 ? plan->for_init : doors->fd[0]);
    return 0;
}
