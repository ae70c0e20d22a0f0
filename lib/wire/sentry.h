/* What host, init and keeper say to the sentries, and hear from them. A sentry is a confined
 * program outside the sandbox that tells the keeper what the guest tried: the proxy, or the tracer.
 */
#pragma once

#include "wire/network.h"

#define ABX_DNS_PORT 53

/* How long what a guest sent just before its end may take at each relay, in nanoseconds. */
#define ABX_LAST_DELIVERY INT64_C(2000000000)

#define ABX_MAX_HOSTS 256

/* What init makes in the guest's network, for the proxy. */
enum abx_guest_socket {
    ABX_SOCKET_LOOKUPS,
    ABX_SOCKET_RESETS, /* sees the kernel turn away connections that nothing listens for */
    ABX_FIRST_LISTENER,
};

enum abx_host_kind {
    ABX_HOST_IS_NAME = 1,
    ABX_HOST_IS_DOMAIN, /* every name beneath `name` */
    ABX_HOST_IS_ADDRESS,
};

struct abx_host {
    uint16_t kind;
    uint16_t port; /* 0 for 80 and 443 */
    struct abx_address address;
    char name[ABX_NAME_SIZE]; /* canonical, or the address as text */
};

/* The proxy's orders. They hold a password, so the keeper passes them on unread. */
struct abx_route {
    struct abx_host upstream; /* of kind 0 if there is none */
    char credentials[688];    /* in base 64 */
    char bypass[2048];        /* no_proxy */
    uint32_t upstream_resolves;
    uint32_t host_count;
    struct abx_host hosts[ABX_MAX_HOSTS]; /* sent without the unused ones */
};

/* For the proxy it brings the guest's sockets and then the route; for the tracer, a cgroup. */
struct abx_charter {
    uint32_t type;
    uint32_t uid, gid; /* to run as */
    uint64_t max_connections, max_traffic;
    uint32_t listener_count;
    struct abx_endpoint listeners[ABX_MAX_LISTENERS];
};

enum abx_protocol {
    ABX_DNS,
    ABX_TCP,
    ABX_UDP,
    ABX_PROTOCOLS,
};

/* A refusal is sent before the guest learns of it, and any other connection when it is over. */
struct abx_attempt {
    uint32_t type;
    uint32_t cause, protocol, port;
    uint64_t sent, received; /* by the guest */
    char name[ABX_NAME_SIZE];
    char address[48];           /* that the name led to */
    char detail[ABX_NAME_SIZE]; /* the other name of a mismatch, or why a host was unreachable */
};

/* A sentry sends it back once it has told all that happened before. */
struct abx_sync {
    uint32_t type;
    uint32_t number;
};
