/*
 * The inner bridge, and the guest's way to the proxy. It listens wherever the proxy does, has the
 * outer bridge dial the same address in the machine room, and judges nothing.
 */
#include <signal.h>
#include <string.h>

#include "bridge/bridge.h"
#include "inner/inner.h"
#include "net/address.h"

/* The first gate. The listeners follow, and the last is for the answers. */
#define QUESTIONS 0

/* All questions share one lane, so each goes out under its place here as its id. */
static struct asker {
    union abx_socket_address address;
    socklen_t size;
    uint16_t id;
} askers[1024];
static uint16_t next_asker;

static union {
    uint16_t id;
    char bytes[4096];
} packet;

static void pass_question(int from, int to)
{
    struct asker asker = {.size = sizeof asker.address};
    ssize_t length =
        recvfrom(from, &packet, sizeof packet, MSG_DONTWAIT, &asker.address.any, &asker.size);
    if (length < (ssize_t)sizeof packet.id)
        return;
    asker.id = packet.id;
    packet.id = (uint16_t)(next_asker++ % ABX_COUNT(askers));
    askers[packet.id] = asker;
    abx_send(to, &packet, (size_t)length, NULL, MSG_DONTWAIT);
}

static void pass_answer(int from, int to)
{
    ssize_t length = recv(from, &packet, sizeof packet, MSG_DONTWAIT);
    if (length < (ssize_t)sizeof packet.id)
        return;
    const struct asker *asker = &askers[packet.id % ABX_COUNT(askers)];
    packet.id = asker->id;
    sendto(to, &packet, (size_t)length, MSG_DONTWAIT, &asker->address.any, asker->size);
}

static void pass_connection(struct abx_bridge *bridge, int listener)
{
    union abx_socket_address dialled = {0};
    ABX_AUTO_FD guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (guest >= 0 && getsockname(guest, &dialled.any, &(socklen_t){sizeof dialled}) == 0)
        abx_bridge_dial(bridge, abx_take_fd(&guest), abx_endpoint_of(&dialled));
}

static void at_gate(struct abx_bridge *bridge, size_t index)
{
    const int *gates = bridge->gates.fd;
    size_t answers = bridge->gates.count - 1;
    if (index == QUESTIONS)
        pass_question(gates[QUESTIONS], gates[answers]);
    else if (index == answers)
        pass_answer(gates[answers], gates[QUESTIONS]);
    else
        pass_connection(bridge, gates[index]);
}

void abx_run_gateway(int trunk, int init, const struct abx_fds *listeners)
{
    struct abx_bridge bridge = {.trunk = trunk, .gates = *listeners, .at_gate = at_gate};
    int answers = -1;
    int lane = -1;
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return;
    abx_bridge_attach(&bridge, ABX_INIT_LANE, init);
    if (listeners->count > 0) {
        abx_socket_pair(SOCK_SEQPACKET, &answers, &lane);
        abx_fds_add(&bridge.gates, answers);
        abx_bridge_attach(&bridge, ABX_LOOKUP_LANE, lane);
    }
    abx_bridge_run(&bridge);
}
