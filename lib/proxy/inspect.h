/*
 * Many sites share an address. So on a connection to a name, what the guest sends may ask for no
 * other: not as a TLS server name, nor as the Host of any plain HTTP request.
 */
#pragma once

#include <stdatomic.h>

#include "net/hosts.h"

enum abx_phase {
    ABX_OPENING,
    ABX_FIRST_LINE, /* of what may or may not be HTTP */
    ABX_REQUEST_LINE,
    ABX_HEADERS,
    ABX_BODY,
    ABX_CHUNK_SIZE,
    ABX_CHUNK,
    ABX_CHUNK_END,
    ABX_TRAILERS,
    ABX_OPAQUE,
};

enum {
    ABX_TLS_FIRST_TYPE = 20,
    ABX_TLS_ALERT = 21,
    ABX_TLS_HANDSHAKE = 22,
    ABX_TLS_LAST_TYPE = 23,
    ABX_TLS_CLIENT_HELLO = 1,
};

struct abx_inspection {
    const char *name;
    uint16_t port;
    enum abx_phase phase;
    enum abx_cause cause;        /* once set, nothing more may pass */
    char claimed[ABX_NAME_SIZE]; /* the other name of a mismatch */
    atomic_bool switched;        /* the server's first answer was 101 Switching Protocols */

    uint64_t requests, left; /* the second: of a body or a chunk */
    bool websocket;          /* the first request asked for one */
    struct abx_request {
        bool old, has_host, has_length, chunked;
    } request;
    size_t line_length;
    char line[8192];
};

/* Returns how many of these bytes may go on now. The rest are to be shown again, with more. */
size_t abx_inspect(struct abx_inspection *inspection, char *data, size_t length);

/* The parts of that. Each takes one piece, and returns its length, or 0 if it isn't whole. */
size_t abx_inspect_hello(struct abx_inspection *inspection, const uint8_t *data, size_t length);
size_t abx_inspect_http(struct abx_inspection *inspection, char *data, size_t length);

/* Sets a mismatch unless `text` is the connection's name, which in HTTP may have a port. */
void abx_check_claim(struct abx_inspection *inspection, const char *text, size_t length);

bool abx_is_token(char letter);
