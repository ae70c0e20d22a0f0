/* The way out: a name is resolved once, the address is checked, and that address is dialled. */
#pragma once

#include "net/hosts.h"
#include "wire/sentry.h"

/* All that the proxy may read. Ends with NULL. */
extern const char *const abx_resolver_files[];

/* Before confinement. Returns 0, or -1 with errno set. */
int abx_prepare_resolver(void);

/*
 * Connects to an allowed name or address. Returns a blocking socket, or -1 with the attempt's cause
 * set. Either way it notes the address.
 */
int abx_dial(const struct abx_route *route, struct abx_attempt *attempt);
