/* From allow_hosts and its kin to the proxy's orders, and the ports on which init must listen. */
#pragma once

#include "wire/messages.h"
#include "wire/sentry.h"

int abx_read_host(struct abx_host *host, const void *given, sandbox_error *err);

/* If there are hosts, adds the sealed route to `fds`. */
int abx_add_network(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                    sandbox_error *err);

/* `given` is a URL, or "env". Where that names no proxy, the route gets none. */
int abx_read_upstream(struct abx_route *route, const char *given, sandbox_error *err);
