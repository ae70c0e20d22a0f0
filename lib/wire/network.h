/*
 * What host, init, keeper and sentries say about the guest's network. A sentry is a confined
 * program outside the sandbox that tells the keeper what the guest tried: the proxy, or the tracer.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ABX_DNS_PORT 53

/* How long what a guest sent just before its end may take at each relay, in nanoseconds. */
#define ABX_LAST_DELIVERY INT64_C(2000000000)

#define ABX_NAME_SIZE 256
#define ABX_MAX_HOSTS 256
#define ABX_MAX_LISTENERS 64
#define ABX_MAX_REFUSALS 8

/* An IPv4 address is held as ::ffff:A.B.C.D. */
struct abx_address {
    uint8_t bytes[16];
};

struct abx_endpoint {
    struct abx_address address;
    uint16_t port;
};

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

/* Why an attempt didn't go through. */
enum abx_cause {
    ABX_NO_CAUSE,
    ABX_NOT_LISTED,
    ABX_NOT_PUBLIC,
    ABX_NAME_MISMATCH,
    ABX_BAD_PROTOCOL,
    ABX_UNREACHABLE,
    ABX_MAX_CONNECTIONS,
    ABX_MAX_TRAFFIC,
    ABX_CAUSES,
};

static inline const char *abx_cause_name(uint32_t cause)
{
    static const char *const names[ABX_CAUSES] = {
        NULL,           "not_listed",  "not_public",      "name_mismatch",
        "bad_protocol", "unreachable", "max_connections", "max_traffic"};
    return cause < ABX_CAUSES ? names[cause] : NULL;
}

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

struct abx_refusals {
    uint32_t count;
    struct abx_refusal {
        uint32_t cause, port;
        char name[ABX_NAME_SIZE];
    } list[ABX_MAX_REFUSALS];
};
