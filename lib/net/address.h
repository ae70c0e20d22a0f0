/* IP addresses: their forms, and which of them are public. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "wire/network.h"

union abx_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct abx_address_text {
    char text[48];
};

/* `v4` is in the host's byte order. */
struct abx_address abx_address_v4(uint32_t v4);
uint32_t abx_v4_of(struct abx_address address);
bool abx_is_v4(struct abx_address address);
bool abx_same_address(struct abx_address one, struct abx_address other);

/* Only four plain decimal numbers, or IPv6 with no zone. */
bool abx_parse_address(const char *text, struct abx_address *address);
struct abx_address_text abx_show_address(struct abx_address address);

struct abx_endpoint abx_endpoint_of(const union abx_socket_address *given);
socklen_t abx_socket_address_of(struct abx_endpoint endpoint, union abx_socket_address *made);

/* Whether anyone on the Internet could reach it too, so that reaching it is no privilege. */
bool abx_is_public(struct abx_address address);

/* Whether it means the machine that uses it. */
bool abx_is_loopback(struct abx_address address);

/* The guest is told that each allowed name is at one of these: 127.77.0.0/16. */
#define ABX_FIRST_STAND_IN 0x7f4d0000U
bool abx_is_stand_in(struct abx_address address);
