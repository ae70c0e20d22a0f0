/*
 * The proxy: one confined program for each sandbox with allow_hosts. It lives in the host's
 * network, and listens in the guest's on sockets that init made there.
 */
#include <malloc.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "proxy/connection.h"
#include "proxy/dial.h"
#include "proxy/lookups.h"
#include "sentry/sentry.h"
#include "wire/sentry.h"

static struct abx_route route;
static struct abx_fds sockets;

static int set_up(const struct abx_charter *charter, sandbox_error *err)
{
    ABX_AUTO_FD file = sockets.fd[--sockets.count];
    if (pread(file, &route, sizeof route, 0) < (ssize_t)offsetof(struct abx_route, hosts) ||
        abx_prepare_resolver() < 0)
        return abx_fail_errno(err, "allow_hosts", "read the proxy's settings");
    prctl(PR_SET_NAME, "agentbox-proxy", 0, 0, 0);
    mallopt(M_ARENA_MAX, 1);
    abx_prepare_connections(&route, charter->max_traffic);
    return abx_confine_sentry(charter, abx_resolver_files, err);
}

/* The guest's own servers are none of the host's business. */
static void note_resets(void)
{
    uint8_t packet[MAX_IPOPTLEN + sizeof(struct ip) + sizeof(struct tcphdr)] = {0};
    struct ip header;
    uint16_t port = 0;
    for (int turn = 0; turn < 1024 &&
                       recv(sockets.fd[ABX_SOCKET_RESETS], packet, sizeof packet, MSG_DONTWAIT) > 0;
         turn++) {
        memcpy(&header, packet, sizeof header);
        memcpy(&port, packet + (size_t)header.ip_hl * 4, sizeof port);
        struct abx_address address = abx_address_v4(ntohl(header.ip_src.s_addr));
        const char *name = abx_name_at(address);
        if (name || !abx_is_loopback(address))
            abx_turn_away(
                abx_attempt_at(name ?: abx_show_address(address).text, ntohs(port), ABX_TCP),
                ABX_NOT_LISTED);
    }
}

/* A queue is never longer than this, so a guest can't keep the proxy here. */
static void accept_waiting(bool dialling)
{
    for (size_t i = ABX_FIRST_LISTENER; i < sockets.count; i++)
        for (int turn = 0;
             turn < 1024 && (!dialling || abx_has_room()) && abx_accept(sockets.fd[i]);)
            turn++;
}

static void catch_up(void)
{
    note_resets();
    accept_waiting(true);
}

/* What a guest sent just before it ended would have arrived, had there been no proxy. */
static void finish(void)
{
    for (int64_t deadline = abx_after(ABX_LAST_DELIVERY); abx_is_sending() && abx_now() < deadline;
         catch_up())
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    abx_end_connections();
    accept_waiting(false);
}

static void serve(void)
{
    struct pollfd watched[ABX_MAX_FDS + 1];
    struct pollfd *own = watched + 1;
    watched[0] = (struct pollfd){ABX_LINK_FD, POLLIN, 0};
    for (;;) {
        /* When there is no room, new connections wait in the kernel's queue. */
        bool room = abx_has_room();
        if (!room)
            abx_make_room();
        size_t count = room ? sockets.count : ABX_FIRST_LISTENER;
        for (size_t i = 0; i < count; i++)
            own[i] = (struct pollfd){sockets.fd[i], POLLIN, 0};
        if (abx_poll(watched, count + 1, room ? ABX_NEVER : abx_after(5 * ABX_MILLISECOND)) < 0)
            return;
        if (own[ABX_SOCKET_LOOKUPS].revents)
            abx_serve_lookup(own[ABX_SOCKET_LOOKUPS].fd, &route);
        if (own[ABX_SOCKET_RESETS].revents)
            note_resets();
        for (size_t i = ABX_FIRST_LISTENER; i < count; i++)
            if (own[i].revents && abx_has_room())
                abx_accept(own[i].fd);
        if (watched[0].revents && !abx_answer_keeper(catch_up))
            return;
    }
}

int main(void)
{
    struct abx_charter charter;
    sandbox_error err;
    abx_await_charter(&charter, &sockets);
    abx_report_ready(set_up(&charter, &err), &err);
    serve();
    finish();
    _exit(0);
}
