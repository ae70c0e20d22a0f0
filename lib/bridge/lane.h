/* One socket that a bridge carries, and the frames that do it. */
#pragma once

#include "bridge/bridge.h"

/* How much a lane may have under way, so that one which isn't read holds up no other. */
#define ABX_LANE_WINDOW (256U << 10)
#define ABX_LARGEST_PIECE (64U << 10)
#define ABX_MOST_ATTACHED (1 + ABX_STREAMS)

/* The lanes that the inner side opens, at one time: the guest's connections, and the host's to it.
 */
#define ABX_MOST_DIALLED 512
#define ABX_MOST_CONNECTED 512

enum abx_frame_kind {
    /* `value` bytes follow these. */
    ABX_FRAME_DATA = 1, /* part of a stream, or one message */
    ABX_FRAME_FILE,     /* comes with the next message */
    ABX_FRAME_DIAL,     /* a struct abx_endpoint */
    /* And none these. */
    ABX_FRAME_OPEN,   /* a socket that comes with the next message; enum abx_lane_kind */
    ABX_FRAME_CREDIT, /* so many more bytes have been delivered */
    ABX_FRAME_END,    /* no more will come; 1 if the stream was reset */
    ABX_FRAME_DEAF,   /* no more is wanted */
};

struct abx_frame {
    uint32_t kind, lane, value;
};

enum abx_lane_kind {
    ABX_LANE_MESSAGES = 1,
    ABX_LANE_STREAM,
    ABX_LANE_ANSWERS, /* a stream that never overtakes the two that were opened just before it */
    ABX_LANE_TCP,
};

struct abx_lane {
    struct abx_lane *next;
    uint32_t id, kind;
    int socket;
    bool dialled;

    /* From the socket to the trunk. */
    uint64_t taken, credited;
    bool drained, reset;
    uint64_t awaited[2], cleared; /* ANSWERS: once those two have come so far, this may too */

    /* From the trunk to the socket. */
    struct abx_buffer queue;
    uint64_t arrived, delivered, acknowledged;
    uint64_t owed[2]; /* ANSWERS: what those two must deliver first */
    bool ended, deaf;
};

/* lanes.c. On a shortage these break the bridge, and the first returns NULL. It takes `socket`. */
struct abx_lane *abx_lane_add(struct abx_bridge *bridge, uint32_t id, uint32_t kind, int socket);
struct abx_lane *abx_lane_find(const struct abx_bridge *bridge, uint32_t id);
struct abx_lane *abx_lane_leader(const struct abx_bridge *bridge, const struct abx_lane *lane,
                                 unsigned which);
void abx_lanes_sweep(struct abx_bridge *bridge);
void abx_put_frame(struct abx_bridge *bridge, struct abx_frame frame, const void *payload);

/* When the bridge stops: the connections that it has cut short will be reset as they close. */
void abx_lanes_cut(const struct abx_bridge *bridge);

/* For a failed read or write: whether that is the socket's end. A shortage is no such thing, and
 * breaks the bridge, or what was lost would pass for a stream's end. */
bool abx_socket_has_ended(struct abx_bridge *bridge);

/* pickup.c: from a socket to the trunk. */
bool abx_lane_wants_input(const struct abx_bridge *bridge, const struct abx_lane *lane);
void abx_lane_pick_up(struct abx_bridge *bridge, struct abx_lane *lane);

/* delivery.c: from the trunk to a socket. */
#define ABX_MESSAGE_OVERHEAD (sizeof(uint32_t) * 2 + sizeof(int) * ABX_MOST_ATTACHED)
void abx_lane_enqueue(struct abx_bridge *bridge, struct abx_lane *lane, const void *data,
                      uint32_t length);
bool abx_lane_has_output(const struct abx_bridge *bridge, const struct abx_lane *lane);
void abx_lane_deliver(struct abx_bridge *bridge, struct abx_lane *lane);
void abx_lane_go_deaf(struct abx_bridge *bridge, struct abx_lane *lane);

/* frames.c: acts on each whole frame in `incoming`. */
void abx_take_frames(struct abx_bridge *bridge);
