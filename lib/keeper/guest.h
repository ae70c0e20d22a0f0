/* A sandbox as its keeper holds it: init, the cgroup, and the windows to look in through. */
#pragma once

#include "cgroup/cgroup.h"
#include "wire/messages.h"

struct abx_guest {
    const struct abx_limits *limits;
    int control; /* to the host */
    int init;    /* pidfd */
    int channel; /* to init */
    int windows[ABX_WINDOWS];
    struct abx_cgroup cgroup;
    uint64_t layers;
    uint32_t landlock_abi;
    int init_oom_score;
};

/* Builds the sandbox. Whatever it returns, abx_guest_end must follow. */
int abx_guest_start(struct abx_guest *guest, int control, const struct abx_policy *policy,
                    struct abx_fds *sources, const struct abx_cgroup_home *home,
                    sandbox_error *err);

/* Kills every process and removes the cgroup. False if some process wouldn't die. */
bool abx_guest_end(struct abx_guest *guest);
