/*
 * The keeper: one trusted process outside each sandbox. It makes the sandbox, has the last word on
 * deadlines, kills and usage, and clears everything away.
 */
#pragma once

#include "keeper/guest.h"

/* What every keeper gets from the spawner. */
struct abx_heritage {
    int owner, spawner; /* pidfds: the sandbox ends when either process does */
    struct abx_cgroup_home home;
    struct abx_mold mold;
};

/* `socket` leads to the host. For a spare keeper it leads to the spawner, which will send that one,
 * or close it. */
void abx_keeper_main(int socket, bool spare, const struct abx_create *kind,
                     const struct abx_heritage *heritage);
