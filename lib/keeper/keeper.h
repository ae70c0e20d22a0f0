/*
 * The keeper: one trusted process outside each sandbox. It makes the sandbox, has the last word on
 * deadlines, kills and usage, and clears everything away.
 */
#pragma once

#include "keeper/guest.h"

/* What a steward has a keeper make, before any host has asked for it. */
struct abx_commission {
    struct abx_policy *policy;
    struct abx_fds sources; /* as the policy brings them, less these: */
    int strings[2];         /* that start an interpreter; the second is for the landlock level */
    char digits[ABX_FOLDER_DIGITS]; /* of the private folder that those name */
    bool with_interpreter;
    int template; /* where orders for a fork go, or -1 */
    int bell;     /* an eventfd, for enum abx_news */
};

enum abx_news {
    ABX_NEWS_LEASED = 1,
    ABX_NEWS_MODULE = 1 << 15,     /* a command was started at the wasm level */
    ABX_NEWS_COLD_START = 1 << 30, /* a cell had to wait for its interpreter */
};

/* What every keeper gets from the spawner, or from a steward. */
struct abx_heritage {
    int owner, spawner; /* pidfds: the sandbox ends when either process does */
    struct abx_cgroup_home home;
    struct abx_mold mold;
    int users;                         /* the pool's user namespace, or -1 */
    struct abx_commission *commission; /* NULL outside a pool */
};

/* `socket` leads to the host. For a spare keeper it leads to the spawner, which will send that one,
 * or close it. */
void abx_keeper_main(int socket, bool spare, const struct abx_create *kind,
                     const struct abx_heritage *heritage);
