/*
 * What allow_hosts opens, and the proxy itself. Attempts on names need a network of their own, and
 * are in tests/network.
 */
#include <stdlib.h>
#include <sys/socket.h>

#include "breach.h"

SUITE(proxy);

static sandbox *box_allowing(int port, sandbox_options *options)
{
    static sandbox_host host = {sizeof host, "127.0.0.1"};
    differs_in_place("network");
    host.port = (uint64_t)port;
    options->allow_hosts = &host;
    options->allow_host_count = 1;
    return watched_box(options);
}

static pid_t proxy_of(sandbox *box)
{
    pid_t keeper = ancestor_of(resident_of(box, host_path("lock")), 3);
    pid_t proxy = (pid_t)strtol(on_host(text("pgrep -x -P %d agentbox-proxy", keeper)), NULL, 10);
    cr_assert_gt(proxy, 1);
    return proxy;
}

Test(proxy, an_entry_opens_one_port_and_one_protocol)
{
    int allowed = 0;
    int other = 0;
    listen_on_loopback(SOCK_STREAM, &other);
    int listener = listen_on_loopback(SOCK_STREAM, &allowed);
    sandbox *box = box_allowing(allowed, OPTIONS());
    SAME(inside(box, text("$probe dial %d", allowed)), "ok\n");
    cr_assert_geq(accept4(listener, NULL, NULL, SOCK_CLOEXEC), 0);
    HELD(box, text("$probe dial %d", other));
    HELD(new_box(NULL, NULL), text("$probe dial %d", allowed));
}

Test(proxy, an_empty_list_allows_nothing)
{
    int port = 0;
    listen_on_loopback(SOCK_STREAM, &port);
    sandbox_host host = {sizeof host, "127.0.0.1", (uint64_t)port};
    HELD(new_box(OPTIONS(.allow_hosts = &host, .allow_host_count = 0), NULL),
         text("$probe dial %d", port));
}

Test(proxy, the_landlock_level_refuses_what_it_cannot_hold)
{
    sandbox *box = NULL;
    sandbox_host host = {sizeof host, "a.test"};
    FAILS(try_box(OPTIONS(.allow_hosts = &host, .allow_host_count = 1,
                          .isolation = SANDBOX_ISOLATION_LANDLOCK),
                  NULL, &box),
          SANDBOX_ERR_UNAVAILABLE, "allow_hosts needs the namespaces level");
}

Test(proxy, it_is_confined_and_the_sandbox_ends_with_it)
{
    sandbox_result *result = NULL;
    sandbox *box = box_allowing(9, OPTIONS());
    pid_t proxy = proxy_of(box);
    const char *status = read_host(text("/proc/%d/status", proxy));
    HAS(status, "CapPrm:\t0000000000000000\nCapEff:\t0000000000000000\n");
    HAS(status, "NoNewPrivs:\t1\nSeccomp:\t2\n");
    cr_assert_null(strstr(status, "Uid:\t0\t"));
    cr_assert_eq(kill(proxy, SIGKILL), 0);
    FAILS(sandbox_exec(box, ARGV("sleep", "60"), NULL, &result, &err), SANDBOX_ERR_LOST, "network");
}

Test(proxy, init_holds_neither_its_password_nor_the_log_nor_the_ledger)
{
    need(geteuid() == 0, "root");
    sandbox *box = box_allowing(9, OPTIONS(.upstream_proxy = "http://user:canary@127.0.0.1:9",
                                           .audit = host_path("log"), .tenant = "a",
                                           .state_folder = host_path("state")));
    pid_t init = ancestor_of(resident_of(box, host_path("lock")), 2);
    const char *files =
        "ls -l /proc/$p/fd /proc/$p/map_files | grep -cE '/log$|tenant-a$|agentbox-route'";
    SAME(on_host(text("p=%d; %s", init, files)), "0\n");
    cr_assert_str_neq(
        on_host(text("p=%d; %s", ancestor_of(resident_of(box, host_path("lock")), 3), files)),
        "0\n");
#ifndef ABX_SANITIZED /* whose shadow memory is too vast to search */
    const char *search = "$attack search $p dXNlcjpjYW5hcnk";
    cr_assert_not(got_through(on_host(text("p=%d; %s", init, search))));
    SAME(on_host(text("p=%d; %s", proxy_of(box), search)), "ok\n");
#endif
}

Test(proxy, bpf_shows_what_a_guest_with_no_network_tried)
{
    differs_if(nested(), "refused options");
    sandbox *box = NULL;
    differs_in_place("network");
    if (geteuid() != 0) {
        FAILS(try_box(OPTIONS(.trace_network = 1), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
              "trace_network needs");
        return;
    }
    /* These stand for outside addresses, and lead to loopback whatever else is broken. */
    box = new_box(OPTIONS(.trace_network = 1, .audit = host_path("log")), NULL);
    const sandbox_result *result =
        sh(box, "$probe dial 9; /usr/bin/python3 -IS -c \"from socket import *\n"
                "socket().connect_ex(('127.77.0.1', 1))\n"
                "socket(AF_INET, SOCK_DGRAM).sendto(b'', ('127.77.0.2', 2))\n"
                "socket(AF_INET6).connect_ex(('::ffff:127.77.0.3', 3))\"");
    HAS(result->message, "a connection to 127.77.0.1:1 was refused");
    OK(destroy(box));
    SAME(in_log("of('network', 'protocol', 'name', 'port', 'verdict')"),
         "['tcp 127.77.0.1 1 refused', 'udp 127.77.0.2 2 refused', 'tcp 127.77.0.3 3 refused']");
}
