/* What a pool's processes say among themselves. */
#pragma once

#include "wire/messages.h"

#define ABX_LARGEST_POOL 256

#define ABX_STOCKED_SIZE offsetof(struct abx_ready, error)

/* What a fork of the template needs to become a sandbox's runner. init opens the namespaces. */
enum abx_door {
    ABX_DOOR_PID,
    ABX_DOOR_USER, /* first of those that the fork itself enters, since it gives the right to */
    ABX_DOOR_MOUNT,
    ABX_DOOR_NETWORK,
    ABX_DOOR_IPC,
    ABX_DOOR_UTS,
    ABX_DOOR_CGROUP,
    ABX_DOOR_LANDLOCK, /* the ruleset; with no Landlock, any descriptor */
    ABX_DOORS_OF_INIT,
    ABX_DOOR_PROC = ABX_DOORS_OF_INIT, /* the keeper's window, which is writable */
    ABX_DOOR_CHANNEL,
    ABX_DOOR_CGROUPS, /* from here on, as with ABX_JOIN */
};

/* ABX_FORK, to a template. It brings the doors. */
struct abx_fork {
    uint32_t type;
    int32_t landlock_abi;
    struct abx_limits limits;
};

/* The host's or the keeper's job for an interpreter, and how long a pool's may take to start. */
#define ABX_INTERPRETER_JOB                                                                        \
    ((struct abx_job){ABX_JOB, ABX_RUN, (1U << ABX_STREAMS) - 1, .interpreter = true,              \
                      .argument_count = ABX_INTERPRETER_ARGUMENTS, .timeout = INT64_MAX,           \
                      .cpu_time = INT64_MAX})
#define ABX_PRELOAD_TIME INT64_C(300000000000)
