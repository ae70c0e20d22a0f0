/* What init builds a sandbox from. It is the keeper's memory, copied by clone. */
#pragma once

#include "wire/messages.h"

struct abx_blueprint {
    const struct abx_policy *policy;
    int channel;
    struct abx_fds *sources; /* one for each of the policy's mounts */
    /* The source is a tree of mounts ready to attach, and not just the host's descriptor. */
    bool detached[ABX_MAX_MOUNTS];
};
