/* Queueing what has arrived for a lane, and writing it to the lane's socket. */
#include <string.h>

#include "bridge/lane.h"

/* It stands before each message in a queue. */
struct envelope {
    uint32_t length, count;
    int fd[ABX_MOST_ATTACHED];
};

_Static_assert(sizeof(struct envelope) == ABX_MESSAGE_OVERHEAD, "both sides count it");

static size_t backlog_of(const struct abx_lane *lane)
{
    return (size_t)(lane->arrived - lane->delivered);
}

static char *head_of(const struct abx_lane *lane)
{
    return lane->queue.data + lane->queue.length - backlog_of(lane);
}

static void append(struct abx_bridge *bridge, struct abx_lane *lane, const void *data,
                   size_t length)
{
    size_t backlog = backlog_of(lane);
    if (lane->queue.length > 2 * backlog) {
        memmove(lane->queue.data, head_of(lane), backlog);
        lane->queue.length = backlog;
    }
    if (abx_buffer_add(&lane->queue, data, length))
        lane->arrived += length;
    else
        bridge->broken = true;
}

void abx_lane_enqueue(struct abx_bridge *bridge, struct abx_lane *lane, const void *data,
                      uint32_t length)
{
    if (lane->kind == ABX_LANE_MESSAGES) {
        struct envelope envelope = {length, (uint32_t)bridge->announced.count};
        memcpy(envelope.fd, bridge->announced.fd, envelope.count * sizeof(int));
        bridge->announced.count = 0;
        append(bridge, lane, &envelope, sizeof envelope);
    }
    append(bridge, lane, data, length);
    for (unsigned i = 0; i < ABX_COUNT(lane->owed); i++) {
        const struct abx_lane *leader = abx_lane_leader(bridge, lane, i);
        lane->owed[i] = leader ? leader->arrived : 0;
    }
}

bool abx_lane_has_output(const struct abx_bridge *bridge, const struct abx_lane *lane)
{
    for (unsigned i = 0; i < ABX_COUNT(lane->owed); i++) {
        const struct abx_lane *leader = abx_lane_leader(bridge, lane, i);
        if (leader && leader->delivered < lane->owed[i])
            return false;
    }
    return backlog_of(lane) > 0;
}

/* Returns how much of the queue it has used up. With `socket` -1, it drops the message. */
static ssize_t pass_message(const struct abx_lane *lane, int socket)
{
    struct envelope envelope;
    struct abx_fds fds = {0};
    memcpy(&envelope, head_of(lane), sizeof envelope);
    for (uint32_t i = 0; i < envelope.count; i++)
        abx_fds_add(&fds, envelope.fd[i]);
    if (socket >= 0 &&
        abx_send(socket, head_of(lane) + sizeof envelope, envelope.length, &fds, MSG_DONTWAIT) < 0)
        return -1;
    abx_fds_close(&fds);
    return (ssize_t)(sizeof envelope + envelope.length);
}

static void stop_writing(struct abx_lane *lane)
{
    while (lane->kind == ABX_LANE_MESSAGES && lane->delivered < lane->arrived)
        lane->delivered += (uint64_t)pass_message(lane, -1);
    lane->delivered = lane->arrived;
    lane->deaf = true;
    abx_buffer_free(&lane->queue);
}

void abx_lane_go_deaf(struct abx_bridge *bridge, struct abx_lane *lane)
{
    if (!lane->deaf && !lane->ended)
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_DEAF, lane->id, 0}, NULL);
    stop_writing(lane);
}

static void pass_end(struct abx_lane *lane)
{
    stop_writing(lane);
    lane->drained |= lane->reset || lane->kind == ABX_LANE_MESSAGES;
    if (!lane->drained)
        shutdown(lane->socket, SHUT_WR);
}

void abx_lane_deliver(struct abx_bridge *bridge, struct abx_lane *lane)
{
    while (!bridge->broken && abx_lane_has_output(bridge, lane)) {
        ssize_t length =
            lane->kind == ABX_LANE_MESSAGES
                ? pass_message(lane, lane->socket)
                : send(lane->socket, head_of(lane), backlog_of(lane), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (length < 0 && abx_socket_has_ended(bridge))
            abx_lane_go_deaf(bridge, lane);
        if (length < 0)
            break;
        lane->delivered += (uint64_t)length;
    }
    uint32_t news = (uint32_t)(lane->delivered - lane->acknowledged);
    if (!lane->deaf && !lane->ended && news >= ABX_LANE_WINDOW / 4) {
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_CREDIT, lane->id, news}, NULL);
        lane->acknowledged = lane->delivered;
    }
    if (!lane->deaf && lane->ended && backlog_of(lane) == 0)
        pass_end(lane);
}
