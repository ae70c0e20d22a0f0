/* In the host: hands the rigged helper its one variable. The real one gets no environment. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

// NOLINTNEXTLINE(readability-non-const-parameter)
WRAP(int, posix_spawn, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
     const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)
{
    char variable[128];
    (void)environment;
    (void)snprintf(variable, sizeof variable, RIG_VARIABLE "=%s", getenv(RIG_VARIABLE) ?: "");
    return __real_posix_spawn(pid, path, actions, attributes, argv, (char *[]){variable, NULL});
}
