/* A command's standard streams: pipes or a terminal inside, joined to the host's sockets. */
#pragma once

#include "runner/relay.h"
#include "runner/task.h"

struct abx_plumbing {
    struct abx_relay relays[ABX_STREAMS];
    int streams[ABX_STREAMS]; /* the command's ends */
    int terminal;             /* its leader's side, or -1 */
    int follower;     /* held open, so that output doesn't end when the command reopens it */
    int signalman[2]; /* a pipe, as in keys.h, or -1 */
};

/* Returns 0, or -1 with errno set. Either way abx_plumbing_close must follow. */
int abx_plumb(struct abx_plumbing *plumbing, struct abx_task *task);

/* Once the command has its own copies. */
void abx_plumbing_hand_over(struct abx_plumbing *plumbing);

void abx_plumbing_resize(const struct abx_plumbing *plumbing, uint32_t rows, uint32_t columns);
void abx_plumbing_close(struct abx_plumbing *plumbing);
