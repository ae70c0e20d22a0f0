/* What the peer of a bridged connection sees when the bridge stops. */
#include <criterion/criterion.h>
#include <netinet/in.h>

#include "bridge/lane.h"

/* Returns the peer's end of a new lane. */
static int add_connection(struct abx_bridge *bridge)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ABX_AUTO_FD listener = socket(AF_INET, SOCK_STREAM, 0);
    int peer = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (void *)&address, &size) == 0 &&
              connect(peer, (void *)&address, size) == 0);
    cr_assert(abx_lane_add(bridge, 2, ABX_LANE_TCP, accept(listener, NULL, NULL)));
    return peer;
}

Test(bridge, resets_the_streams_that_it_cuts)
{
    const struct {
        int errnum;
        bool trunk_ended, waiting, delivered, ended, broken, reset;
    } cases[] = {
        {EAGAIN},
        {EPIPE, .ended = true},
        {ENOMEM, .broken = true, .reset = true},
        {ENOMEM, .delivered = true, .broken = true},
        {EAGAIN, .waiting = true, .reset = true},
        {EAGAIN, .trunk_ended = true, .broken = true},
        {EAGAIN, .trunk_ended = true, .waiting = true, .broken = true, .reset = true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct abx_bridge bridge = {.trunk = -cases[i].trunk_ended, .broken = cases[i].trunk_ended};
        ABX_AUTO_FD peer = add_connection(&bridge);
        bridge.lanes->deaf = cases[i].delivered;
        bridge.lanes->arrived = cases[i].waiting;
        errno = cases[i].errnum;
        cr_expect_eq(abx_socket_has_ended(&bridge), cases[i].ended, "case %zu", i);
        cr_expect_eq(bridge.broken, cases[i].broken, "case %zu", i);
        abx_lanes_cut(&bridge);
        close(bridge.lanes->socket);
        free(bridge.lanes);
        cr_expect_eq(read(peer, &(char){0}, 1), cases[i].reset ? -1 : 0, "case %zu", i);
    }
}

Test(bridge, sends_no_frame_after_one_that_was_lost)
{
    struct abx_bridge bridge = {0};
    abx_put_frame(&bridge, (struct abx_frame){ABX_FRAME_DATA, 2, 3}, "abc");
    bridge.broken = true;
    abx_put_frame(&bridge, (struct abx_frame){ABX_FRAME_END, 2, 0}, NULL);
    cr_expect_eq(bridge.outgoing.length, sizeof(struct abx_frame) + 3);
    abx_buffer_free(&bridge.outgoing);
}
