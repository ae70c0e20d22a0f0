/*
 * Checking each frame that the trunk brings, and acting on it. The inner side can have the outer
 * one do two things: use a lane that it was given, and make a TCP connection in the machine room,
 * whose network is nothing but loopback.
 */
#include <string.h>

#include "base/error.h"
#include "bridge/lane.h"
#include "net/address.h"
#include "wire/strings.h"

/* A failure to connect shows at the first read. */
static int start_connecting(struct abx_endpoint endpoint)
{
    union abx_socket_address address;
    socklen_t size = abx_socket_address_of(endpoint, &address);
    int made = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made >= 0 && connect(made, &address.any, size) < 0 && errno != EINPROGRESS)
        shutdown(made, SHUT_RDWR);
    return made;
}

/* The host expects a TCP socket of a CONNECT, as at every other level. */
static int make_tcp_pair(int *ours, int *theirs)
{
    union abx_socket_address address;
    socklen_t size =
        abx_socket_address_of((struct abx_endpoint){abx_address_v4(0x7f000002), 0}, &address);
    ABX_AUTO_FD listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ABX_TRY(listener);
    ABX_TRY(bind(listener, &address.any, size));
    ABX_TRY(listen(listener, 1));
    ABX_TRY(getsockname(listener, &address.any, &size));
    ABX_TRY(*theirs = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ABX_TRY(connect(*theirs, &address.any, size));
    return *ours = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

/* The inner side may still count lanes that this one has closed, never the other way round, but for
 * those whose last bytes are still queued here. */
static bool may_open(const struct abx_bridge *bridge, uint32_t id)
{
    return id % 2 != bridge->outer && id > bridge->last_id[id % 2] &&
           (!bridge->outer ||
            bridge->inner_lane_count < (size_t)(ABX_MOST_DIALLED + ABX_MOST_CONNECTED) * 2);
}

static bool hold_for_message(struct abx_bridge *bridge, int fd)
{
    abx_fds_add(&bridge->announced, fd);
    return fd >= 0 && bridge->announced.count <= (bridge->outer ? 1 : ABX_MOST_ATTACHED);
}

static bool open_lane(struct abx_bridge *bridge, uint32_t id, uint32_t kind)
{
    int ours = -1;
    ABX_AUTO_FD theirs = -1;
    if (!may_open(bridge, id) || (kind == ABX_LANE_TCP) != bridge->outer)
        return false;
    if (kind == ABX_LANE_TCP)
        make_tcp_pair(&ours, &theirs);
    else
        abx_socket_pair(kind == ABX_LANE_MESSAGES ? SOCK_SEQPACKET : SOCK_STREAM, &ours, &theirs);
    return abx_lane_add(bridge, id, kind, ours) && hold_for_message(bridge, abx_take_fd(&theirs));
}

static bool dial(struct abx_bridge *bridge, struct abx_frame frame, const char *payload)
{
    struct abx_endpoint endpoint;
    if (!bridge->outer || frame.value != sizeof endpoint || !may_open(bridge, frame.lane))
        return false;
    memcpy(&endpoint, payload, sizeof endpoint);
    return abx_lane_add(bridge, frame.lane, ABX_LANE_TCP, start_connecting(endpoint));
}

/* Frames that were under way when their lane closed are dropped. */
static bool take_data(struct abx_bridge *bridge, struct abx_lane *lane, const char *payload,
                      uint32_t length)
{
    bool wanted = lane && !lane->deaf;
    if (length == 0 ||
        (wanted && (lane->ended || lane->arrived - lane->acknowledged >= ABX_LANE_WINDOW)))
        return false;
    if (wanted)
        abx_lane_enqueue(bridge, lane, payload, length);
    abx_fds_close(&bridge->announced);
    return true;
}

static bool take_news(struct abx_lane *lane, struct abx_frame frame)
{
    if (frame.kind == ABX_FRAME_CREDIT) {
        lane->credited += frame.value;
    } else if (frame.kind == ABX_FRAME_END) {
        lane->ended = true;
        lane->reset = frame.value != 0;
    } else if (lane->kind != ABX_LANE_MESSAGES) { /* whose END follows */
        lane->drained = true;
        shutdown(lane->socket, SHUT_RD);
    }
    return lane->credited <= lane->taken;
}

static bool take_frame(struct abx_bridge *bridge, struct abx_frame frame, const char *payload)
{
    struct abx_lane *lane = abx_lane_find(bridge, frame.lane);
    switch (frame.kind) {
    case ABX_FRAME_DATA:
        return take_data(bridge, lane, payload, frame.value);
    case ABX_FRAME_FILE:
        return !bridge->outer && hold_for_message(bridge, abx_sealed_file("agentbox-job", payload,
                                                                          frame.value, false));
    case ABX_FRAME_DIAL:
        return dial(bridge, frame, payload);
    case ABX_FRAME_OPEN:
        return open_lane(bridge, frame.lane, frame.value);
    case ABX_FRAME_CREDIT:
    case ABX_FRAME_END:
    case ABX_FRAME_DEAF:
        return !lane || take_news(lane, frame);
    default:
        return false;
    }
}

void abx_take_frames(struct abx_bridge *bridge)
{
    struct abx_buffer *incoming = &bridge->incoming;
    struct abx_frame frame;
    size_t at = 0;
    while (!bridge->broken && incoming->length - at >= sizeof frame) {
        memcpy(&frame, incoming->data + at, sizeof frame);
        size_t length = frame.kind < ABX_FRAME_OPEN ? frame.value : 0;
        bridge->broken = length > (bridge->outer ? ABX_LARGEST_PIECE : ABX_MAX_STRINGS_SIZE);
        if (bridge->broken || incoming->length - at - sizeof frame < length)
            break;
        if (!take_frame(bridge, frame, incoming->data + at + sizeof frame))
            bridge->broken = true;
        at += sizeof frame + length;
    }
    if (at > 0)
        memmove(incoming->data, incoming->data + at, incoming->length -= at);
}
