/* The guest's network, as a policy and an outcome speak of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ABX_NAME_SIZE 256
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

struct abx_refusals {
    uint32_t count;
    struct abx_refusal {
        uint32_t cause, port;
        char name[ABX_NAME_SIZE];
    } list[ABX_MAX_REFUSALS];
};
