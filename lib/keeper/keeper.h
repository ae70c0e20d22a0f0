/*
 * The keeper: one trusted process outside each sandbox. It makes the sandbox, has the last word on
 * deadlines, kills and usage, and clears everything away.
 */
#pragma once

#include "cgroup/home.h"
#include "wire/messages.h"

/* What every keeper gets from the spawner. */
struct abx_heritage {
    int owner, spawner; /* pidfds: the sandbox ends when either process does */
    struct abx_cgroup_home home;
};

void abx_keeper_main(int control, const struct abx_heritage *heritage);
