/*
 * Carrying sockets, and the descriptors sent on them, over one stream of bytes: the trunk. One
 * bridge stands on each side of a second kernel, so keeper and runners speak as if nothing lay
 * between them. To the outer one, all that the trunk brings is hostile.
 */
#pragma once

#include "base/buffer.h"
#include "wire/messages.h"

/* The lanes that both sides have from the start. Both carry whole messages. */
#define ABX_INIT_LANE 1
#define ABX_LOOKUP_LANE 3

struct abx_lane;

struct abx_bridge {
    bool outer;
    int trunk;
    /* Further descriptors to watch while another can be dialled, and what to do at each. */
    struct abx_fds gates;
    void (*at_gate)(struct abx_bridge *bridge, size_t index);

    struct abx_lane *lanes;
    size_t lane_count, inner_lane_count, dialled_count;
    uint32_t last_id[2]; /* of the inner side's, which are even, and the outer's */
    struct abx_buffer incoming, outgoing;
    struct abx_fds announced; /* for the next message that arrives */
    int64_t closing;          /* once init's lane has ended, when to give up on the rest; else 0 */
    bool broken;
};

/* These take `socket`. The second has the outer side connect to `endpoint`, and joins the two. */
void abx_bridge_attach(struct abx_bridge *bridge, uint32_t lane, int socket);
void abx_bridge_dial(struct abx_bridge *bridge, int socket, struct abx_endpoint endpoint);

/* Returns when the trunk ends or the other side breaks a rule; or when init's lane has ended, and
 * what the guest sent on its own connections has been passed on. */
void abx_bridge_run(struct abx_bridge *bridge);
