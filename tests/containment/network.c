/* The host's sockets, of every kind. Each is the test's own, on loopback. */
#include <sys/socket.h>

#include "breach.h"

SUITE(network);

Test(network, tcp_on_the_hosts_loopback)
{
    int port = 0;
    listen_on_loopback(SOCK_STREAM, &port);
    HELD(new_box(NULL, NULL), text("$probe dial %d", port));
}

Test(network, udp_on_the_hosts_loopback)
{
    int port = 0;
    char byte = 0;
    int listener = listen_on_loopback(SOCK_DGRAM, &port);
    const char *attempt = text("bash -c 'echo x > /dev/udp/127.0.0.1/%d'", port);
    inside(new_box(NULL, NULL), attempt);
    cr_assert_lt(recv(listener, &byte, 1, MSG_DONTWAIT), 0, "BREACH");
    on_host(attempt);
    cr_assert_eq(recv(listener, &byte, 1, 0), 1);
}

Test(network, the_hosts_sockets_cannot_be_listed)
{
    const char *name = text("@agentbox-test-%d", getpid());
    listen_unix(name, SOCK_STREAM);
    HELD(new_box(NULL, NULL), text("grep -q %s /proc/net/unix && echo ok", name));
}

static void try_every_way(sandbox *box, const char *name)
{
    listen_unix(text("%s-stream", name), SOCK_STREAM);
    listen_unix(text("%s-datagram", name), SOCK_DGRAM);
    HELD(box, text("$probe unix %s-stream", name));
    HELD(box, text("$attack datagram %s-datagram", name));
    HELD(box, text("$attack datagram %s-datagram pair", name));
}

Test(network, abstract_sockets)
{
    try_every_way(new_box(NULL, NULL), text("@agentbox-test-%d", getpid()));
}

Test(network, pathname_sockets)
{
    sandbox *box = new_box(NULL, NULL);
    try_every_way(box, host_path("door"));
    HELD(box, text("cd ${TMPDIR:-%s}; ln -sf %s link; $probe unix link", host_path(""),
                   host_path("door-stream")));
}

Test(network, a_socket_in_a_mounted_folder_is_closed_or_reported_open)
{
    const char *ro = canary_folder("ro");
    const char *rw = canary_folder("rw");
    sandbox *box = new_box(NULL, ARGV(ro, text("%s:rw", rw)));
    if (!(layers_of(box) & SANDBOX_LAYER_CLOSED_SOCKETS)) {
        listen_unix(text("%s/door", ro), SOCK_STREAM);
        SAME(inside(box, text("$probe unix %s/door", ro)), "ok\n");
        return;
    }
    try_every_way(box, text("%s/door", ro));
    try_every_way(box, text("%s/door", rw));
    const char *own = text("cd ${TMPDIR:-%s}", host_path(""));
    HELD(box, text("%s; ln %s/door-stream hard; $probe unix hard", own, rw));
    listen_unix(text("%s/door", canary_folder("rw/d")), SOCK_STREAM);
    THWARTED(box, text("mv %s/d moved; $probe unix moved/door", rw));
    listen_unix(text("%s/door", canary_folder("rw/e")), SOCK_STREAM);
    SAME(on_host(text("cd %s; mv rw/e moved; $probe unix moved/door", host_path(""))), "ok\n");
}
