/* What a guest's kernel, once taken over, can send the outer bridge. */
#include <fcntl.h>

#include "bridge/lane.h"
#include "target.h"

/* No connection is made: the fuzzer picks the addresses. */
#define connect(socket, address, size) ((void)(address), (void)(size), errno = ENETUNREACH, -1)
#include "bridge/frames.c"

#include "bridge/bridge.c"
#include "bridge/delivery.c"
#include "bridge/lanes.c"
#include "bridge/pickup.c"

enum {
    STREAM_LANE = 5,
    ANSWERS_LANE = 9,
    MOST_FRAMES = 64
};

static void give_lane(struct abx_bridge *bridge, struct abx_fds *peers, uint32_t id, uint32_t kind)
{
    int ours = -1;
    int theirs = -1;
    MUST(abx_socket_pair(kind == ABX_LANE_MESSAGES ? SOCK_SEQPACKET : SOCK_STREAM, &ours,
                         &theirs) == 0);
    abx_fds_add(peers, theirs);
    MUST(abx_lane_add(bridge, id, kind, ours));
}

static void add_frame(struct abx_bridge *bridge, struct input *input)
{
    static char payload[2 * ABX_LARGEST_PIECE];
    struct abx_frame frame = {take_byte(input) % 9U};
    frame.lane = (uint32_t)take_number(input);
    frame.value = (uint32_t)take_number(input);
    size_t length = frame.kind < ABX_FRAME_OPEN ? ABX_MIN(frame.value, sizeof payload) : 0;
    take_bytes(input, payload, ABX_MIN(length, sizeof(struct abx_endpoint)));
    MUST(abx_buffer_add(&bridge->incoming, &frame, sizeof frame) &&
         abx_buffer_add(&bridge->incoming, payload, length));
}

/* Nobody reads the lanes, so what the bridge holds must stop growing by itself. */
static void check_bounds(const struct abx_bridge *bridge)
{
    MUST(bridge->broken || bridge->incoming.length < sizeof(struct abx_frame) + ABX_LARGEST_PIECE);
    for (const struct abx_lane *lane = bridge->lanes; lane; lane = lane->next) {
        MUST(lane->delivered <= lane->arrived);
        MUST(backlog_of(lane) < ABX_LANE_WINDOW + ABX_LARGEST_PIECE + ABX_MESSAGE_OVERHEAD);
        MUST(lane->id % 2 == 1 || lane->kind == ABX_LANE_TCP);
    }
}

static void clear(struct abx_bridge *bridge)
{
    for (struct abx_lane *lane = bridge->lanes; lane; lane = lane->next) {
        stop_writing(lane);
        lane->drained = true;
    }
    abx_lanes_sweep(bridge);
    MUST(bridge->lane_count == 0 && bridge->inner_lane_count == 0);
    abx_fds_close(&bridge->announced);
    abx_buffer_free(&bridge->incoming);
    abx_buffer_free(&bridge->outgoing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int before = count_descriptors();
    struct input input = {data, size};
    struct abx_bridge bridge = {.outer = true, .trunk = -1};
    struct abx_fds peers = {0};
    give_lane(&bridge, &peers, ABX_INIT_LANE, ABX_LANE_MESSAGES);
    give_lane(&bridge, &peers, STREAM_LANE, ABX_LANE_STREAM);
    give_lane(&bridge, &peers, STREAM_LANE + 2, ABX_LANE_STREAM);
    give_lane(&bridge, &peers, ANSWERS_LANE, ABX_LANE_ANSWERS);
    for (int i = 0; i < MOST_FRAMES && input.size > 0 && !bridge.broken; i++) {
        add_frame(&bridge, &input);
        abx_take_frames(&bridge);
        for (struct abx_lane *lane = bridge.lanes; lane; lane = lane->next)
            abx_lane_deliver(&bridge, lane);
        abx_lanes_sweep(&bridge);
        check_bounds(&bridge);
    }
    clear(&bridge);
    abx_fds_close(&peers);
    MUST(count_descriptors() == before);
    return 0;
}
