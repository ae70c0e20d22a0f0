/* What init builds a sandbox from. It is the keeper's memory, copied by clone. */
#pragma once

#include "runtime/runtime.h"
#include "wire/messages.h"

/* Where the guest has a kernel of its own. From `program` on, init fills it in. */
struct abx_room {
    const struct abx_runtime *runtime; /* or NULL */
    bool unmetered;                    /* no cgroup limits its CPU */
    const char *program;
    int root, helper, trunk, log;
};

struct abx_blueprint {
    const struct abx_policy
        *policy; /* NULL for a spare init, which is sent it and the sources later */
    int channel;
    int score; /* init's own oom_score_adj, opened while it still could be */
    bool molded;
    bool bare;     /* it will have an image, in place of the host's programs */
    bool in_place; /* the landlock level */
    int landlock_abi;
    uid_t uid; /* the guest's, as init will know them */
    gid_t gid;
    struct abx_fds sources; /* one for each of the policy's mounts */
    /* The source is a tree of mounts ready to attach, and not just the host's descriptor. */
    bool detached[ABX_MAX_MOUNTS];
    struct abx_fds listeners; /* init's own, for the proxy */
    struct abx_fds doors;     /* and for a fork of a pool's template */
    struct abx_fds layers;    /* and for the keeper, if there are cow mounts */
    struct abx_room room;
};

/*
 * How far above init's oom_score_adj a runner's stands, and so a command's when it starts. A point
 * is a thousandth of the limit, and this outweighs the few pages by which init is the larger.
 */
static inline int abx_runner_oom_points(const struct abx_limits *limits)
{
    return (int)ABX_MIN((UINT64_C(2000) << 20) / limits->memory + 1, 500);
}
