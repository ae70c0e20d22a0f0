/*
 * A clerk: a passing child of a keeper, which compares the layers of cow mounts and writes down
 * the changes. The guest made every name in the upper layers, and may still be at work in them.
 */
#pragma once

#include "wire/messages.h"

struct abx_assignment {
    const struct abx_policy *policy;
    const struct abx_fds *layers; /* enum abx_layer */
    int64_t since;
    int file;   /* to write, or -1 for one in memory */
    int answer; /* a socket, for a struct abx_capture_done */
};

void abx_clerk_main(const struct abx_assignment *assignment);
