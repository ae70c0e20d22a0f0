/* Going through the host's own HTTP proxy. */
#pragma once

#include "net/hosts.h"
#include "wire/sentry.h"

/* Sends CONNECT, and reads the answer and no more. Returns its status, or -1 with errno set. */
int abx_open_tunnel(int upstream, const struct abx_route *route, const char *target, uint16_t port,
                    int64_t deadline);

/* Whether a list as in no_proxy has `name`, a domain above it, or "*". */
bool abx_bypasses(const char *list, const char *name);
