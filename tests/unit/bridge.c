/* What the peer of a bridged connection sees when a read or a write of the bridge's fails. */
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

Test(bridge, a_shortage_resets_the_streams_that_it_cuts)
{
    const struct {
        int errnum;
        bool delivered, ended, broken, reset;
    } cases[] = {
        {EAGAIN},
        {EPIPE, .ended = true},
        {ENOMEM, .broken = true, .reset = true},
        {ENOMEM, .delivered = true, .broken = true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct abx_bridge bridge = {0};
        ABX_AUTO_FD peer = add_connection(&bridge);
        bridge.lanes->deaf = cases[i].delivered;
        errno = cases[i].errnum;
        cr_expect_eq(abx_socket_has_ended(&bridge), cases[i].ended, "case %zu", i);
        cr_expect_eq(bridge.broken, cases[i].broken, "case %zu", i);
        close(bridge.lanes->socket);
        free(bridge.lanes);
        cr_expect_eq(read(peer, &(char){0}, 1), cases[i].reset ? -1 : 0, "case %zu", i);
    }
}
