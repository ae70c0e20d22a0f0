/*
 * The tracer: a program that attaches BPF to a sandbox's cgroup, gives up its rights, and then
 * tells the keeper of each attempt to leave that the proxy won't see. It decides nothing.
 */
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "net/address.h"
#include "sentry/sentry.h"
#include "tracer/programs.h"
#include "wire/sentry.h"

static struct abx_charter charter;
static struct ring_buffer *ring;

/* The proxy sees all of TCP over IPv4, and of the rest what it listens for. */
static bool reaches_proxy(struct abx_endpoint endpoint, bool stream)
{
    bool reaches = charter.listener_count > 0 && abx_is_v4(endpoint.address);
    for (size_t i = 0; i < charter.listener_count; i++)
        reaches |= charter.listeners[i].port == endpoint.port &&
                   abx_same_address(charter.listeners[i].address, endpoint.address);
    return stream && reaches;
}

/* libbpf reads until the ring is empty, which a guest could put off for ever. */
static int turns_left;

static int on_sighting(void *unused, void *data, size_t size)
{
    struct abx_sighting sighting = {0};
    struct abx_endpoint endpoint;
    (void)unused;
    memcpy(&sighting, data, ABX_MIN(size, sizeof sighting));
    memcpy(endpoint.address.bytes, sighting.address, sizeof endpoint.address);
    endpoint.port = ntohs((uint16_t)sighting.port);
    bool stream = sighting.type == SOCK_STREAM;
    bool inside = abx_is_loopback(endpoint.address) && !abx_is_stand_in(endpoint.address);
    /* C libraries connect to port 0 only to learn which address would be used. */
    if (!inside && endpoint.port != 0 && !reaches_proxy(endpoint, stream))
        abx_turn_away(abx_attempt_at(abx_show_address(endpoint.address).text, endpoint.port,
                                     stream ? ABX_TCP : ABX_UDP),
                      ABX_NOT_LISTED);
    return --turns_left > 0 ? 0 : -EAGAIN;
}

static void catch_up(void)
{
    turns_left = ABX_RING_SIZE / sizeof(struct abx_sighting);
    ring_buffer__consume(ring);
}

static int set_up(int cgroup, int *map, sandbox_error *err)
{
    prctl(PR_SET_NAME, "agentbox-trace", 0, 0, 0);
    *map = abx_attach_programs(cgroup);
    if (*map < 0 || !(ring = ring_buffer__new(*map, on_sighting, NULL, NULL)))
        return abx_fail_errno(
            err, "trace_network",
            "trace_network needs CAP_BPF, CAP_NET_ADMIN and a kernel with CONFIG_CGROUP_BPF");
    close(cgroup);
    return abx_confine_sentry(&charter, (const char *[]){NULL}, err);
}

int main(void)
{
    struct abx_fds cgroup = {0};
    struct pollfd watched[] = {{ABX_LINK_FD, POLLIN, 0}, {-1, POLLIN, 0}};
    sandbox_error err;
    abx_await_charter(&charter, &cgroup);
    abx_report_ready(set_up(cgroup.fd[0], &watched[1].fd, &err), &err);
    while (abx_poll(watched, ABX_COUNT(watched), ABX_NEVER) > 0) {
        if (!watched[0].revents)
            catch_up();
        else if (!abx_answer_keeper(catch_up))
            break;
    }
    _exit(0);
}
