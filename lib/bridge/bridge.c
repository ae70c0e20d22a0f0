/* A bridge's loop. Nothing in it blocks but the poll. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "bridge/lane.h"

/* No honest side lets this much wait, a job's strings included. */
#define LARGEST_BACKLOG (16U << 20)

static void read_trunk(struct abx_bridge *bridge)
{
    struct abx_buffer *incoming = &bridge->incoming;
    if (!abx_buffer_reserve(incoming, ABX_LANE_WINDOW)) {
        bridge->broken = true;
        return;
    }
    ssize_t length = read(bridge->trunk, incoming->data + incoming->length, ABX_LANE_WINDOW);
    if (length == 0 || (length < 0 && abx_socket_has_ended(bridge))) {
        bridge->broken |= !bridge->closing || !bridge->outer;
        abx_close(&bridge->trunk);
    }
    incoming->length += (size_t)ABX_MAX(length, 0);
    abx_take_frames(bridge);
}

static void write_trunk(struct abx_bridge *bridge)
{
    struct abx_buffer *outgoing = &bridge->outgoing;
    if (bridge->trunk < 0)
        outgoing->length = 0;
    if (outgoing->length == 0)
        return;
    ssize_t length = write(bridge->trunk, outgoing->data, outgoing->length);
    bridge->broken |= outgoing->length > LARGEST_BACKLOG;
    /* A read tells of the end, after all that came before it. */
    if (length < 0 && abx_socket_has_ended(bridge))
        outgoing->length = 0;
    if (length > 0)
        memmove(outgoing->data, outgoing->data + length, outgoing->length -= (size_t)length);
}

/* One that isn't deaf is watched even with nothing to do, to see its peer leave. */
static struct pollfd wants_of(const struct abx_bridge *bridge, const struct abx_lane *lane)
{
    int events = (abx_lane_wants_input(bridge, lane) ? POLLIN : 0) |
                 (abx_lane_has_output(bridge, lane) ? POLLOUT : 0);
    return (struct pollfd){events || !lane->deaf ? lane->socket : -1, (short)events, 0};
}

static void tend_lane(struct abx_bridge *bridge, struct abx_lane *lane, short events)
{
    if ((events & ~POLLOUT) && abx_lane_wants_input(bridge, lane))
        abx_lane_pick_up(bridge, lane);
    if (events & (POLLHUP | POLLERR))
        abx_lane_go_deaf(bridge, lane);
}

/* New lanes are put in front, so those that were polled are still in their order. */
static void take_turn(struct abx_bridge *bridge, struct pollfd *watched)
{
    struct abx_lane *first = bridge->lanes;
    size_t count = 0;
    watched[count++] =
        (struct pollfd){bridge->trunk, bridge->outgoing.length > 0 ? POLLIN | POLLOUT : POLLIN, 0};
    for (size_t i = 0; i < bridge->gates.count; i++)
        watched[count++] = (struct pollfd){
            bridge->dialled_count < ABX_MOST_DIALLED ? bridge->gates.fd[i] : -1, POLLIN, 0};
    for (const struct abx_lane *lane = first; lane; lane = lane->next)
        watched[count++] = wants_of(bridge, lane);
    bridge->broken = abx_poll(watched, count, bridge->closing ?: ABX_NEVER) < 0;

    count = 1;
    for (size_t i = 0; i < bridge->gates.count; i++)
        if (watched[count++].revents)
            bridge->at_gate(bridge, i);
    for (struct abx_lane *lane = first; lane; lane = lane->next)
        tend_lane(bridge, lane, watched[count++].revents);
    if (watched[0].revents & ~POLLOUT)
        read_trunk(bridge);
    for (struct abx_lane *lane = bridge->lanes; lane; lane = lane->next)
        abx_lane_deliver(bridge, lane);
    write_trunk(bridge);
    abx_lanes_sweep(bridge);
}

/* The inner side finishes first, and the outer one learns of that by the trunk's end. */
static bool is_finished(const struct abx_bridge *bridge)
{
    bool finished =
        bridge->closing && (bridge->outer ? bridge->trunk < 0 : !bridge->outgoing.length);
    for (const struct abx_lane *lane = bridge->lanes; finished && lane; lane = lane->next)
        finished = bridge->outer ? lane->kind != ABX_LANE_TCP || !abx_lane_has_output(bridge, lane)
                                 : !lane->dialled || lane->drained;
    for (size_t i = 0; finished && i < bridge->gates.count; i++)
        finished = abx_poll_one(bridge->gates.fd[i], POLLIN, 0) == 0;
    return finished || (bridge->closing && abx_now() >= bridge->closing);
}

void abx_bridge_run(struct abx_bridge *bridge)
{
    ABX_AUTO_BUFFER watched = {0};
    bridge->last_id[1] = ABX_LOOKUP_LANE;
    bridge->broken |= fcntl(bridge->trunk, F_SETFL, O_NONBLOCK) < 0;
    while (!bridge->broken && !is_finished(bridge)) {
        size_t count = 1 + bridge->gates.count + bridge->lane_count;
        if (abx_buffer_reserve(&watched, count * sizeof(struct pollfd)))
            take_turn(bridge, (struct pollfd *)(void *)watched.data);
        else
            bridge->broken = true;
    }
    abx_lanes_cut(bridge);
}
