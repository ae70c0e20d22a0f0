/* The list of a bridge's lanes. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/error.h"
#include "bridge/lane.h"
#include "wire/sentry.h"

/* Whole or not at all, and none after one that is lost. */
void abx_put_frame(struct abx_bridge *bridge, struct abx_frame frame, const void *payload)
{
    struct abx_buffer *outgoing = &bridge->outgoing;
    bridge->broken = bridge->broken ||
                     !abx_buffer_reserve(outgoing, sizeof frame + (payload ? frame.value : 0)) ||
                     !abx_buffer_add(outgoing, &frame, sizeof frame) ||
                     (payload && !abx_buffer_add(outgoing, payload, frame.value));
}

/* What was cut short mustn't look whole. */
static void reset_on_close(const struct abx_lane *lane)
{
    if (lane->kind == ABX_LANE_TCP)
        setsockopt(lane->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
}

void abx_lanes_cut(const struct abx_bridge *bridge)
{
    /* The trunk's end is that of the other side's processes, whose sockets would simply close. */
    bool gave_up = bridge->broken && bridge->trunk >= 0;
    for (const struct abx_lane *lane = bridge->lanes; lane; lane = lane->next)
        if (!lane->deaf && (gave_up || lane->delivered < lane->arrived))
            reset_on_close(lane);
}

bool abx_socket_has_ended(struct abx_bridge *bridge)
{
    bool shortage = errno != EAGAIN && abx_is_shortage(errno);
    bridge->broken |= shortage;
    return errno != EAGAIN && !shortage;
}

struct abx_lane *abx_lane_add(struct abx_bridge *bridge, uint32_t id, uint32_t kind, int socket)
{
    struct abx_lane *lane = socket < 0 ? NULL : malloc(sizeof *lane);
    if (!lane) {
        abx_close(&socket);
        bridge->broken = true;
        return NULL;
    }
    if (kind == ABX_LANE_TCP)
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *lane = (struct abx_lane){bridge->lanes, id, kind, socket};
    bridge->lanes = lane;
    bridge->lane_count++;
    bridge->inner_lane_count += id % 2 == 0;
    bridge->last_id[id % 2] = id;
    return lane;
}

struct abx_lane *abx_lane_find(const struct abx_bridge *bridge, uint32_t id)
{
    struct abx_lane *lane = bridge->lanes;
    while (lane && lane->id != id)
        lane = lane->next;
    return lane;
}

struct abx_lane *abx_lane_leader(const struct abx_bridge *bridge, const struct abx_lane *lane,
                                 unsigned which)
{
    return lane->kind == ABX_LANE_ANSWERS ? abx_lane_find(bridge, lane->id - 2 * (which + 1))
                                          : NULL;
}

void abx_lanes_sweep(struct abx_bridge *bridge)
{
    for (struct abx_lane **link = &bridge->lanes, *lane; (lane = *link);) {
        if (!lane->drained || !lane->deaf) {
            link = &lane->next;
            continue;
        }
        if (lane->reset)
            reset_on_close(lane);
        *link = lane->next;
        bridge->lane_count--;
        bridge->inner_lane_count -= lane->id % 2 == 0;
        bridge->dialled_count -= lane->dialled;
        if (lane->id == ABX_INIT_LANE)
            bridge->closing = abx_after(ABX_LAST_DELIVERY);
        abx_close(&lane->socket);
        abx_buffer_free(&lane->queue);
        free(lane);
    }
}

void abx_bridge_attach(struct abx_bridge *bridge, uint32_t lane, int socket)
{
    abx_lane_add(bridge, lane, ABX_LANE_MESSAGES, socket);
}

void abx_bridge_dial(struct abx_bridge *bridge, int socket, struct abx_endpoint endpoint)
{
    uint32_t id = bridge->last_id[0] + 2;
    if (abx_lane_add(bridge, id, ABX_LANE_TCP, socket)) {
        bridge->lanes->dialled = true;
        bridge->dialled_count++;
        abx_put_frame(bridge, (struct abx_frame){ABX_FRAME_DIAL, id, sizeof endpoint}, &endpoint);
    }
}
