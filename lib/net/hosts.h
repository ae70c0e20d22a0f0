/* Host names in their one canonical form, and what an allowlist says of them. */
#pragma once

#include "net/address.h"
#include "wire/sentry.h"

/* These two return NULL, or what is wrong with the text. */

/* Lower case, with no final dot. Nothing that some resolver would read as a number is a name. */
const char *abx_canonical_name(char name[ABX_NAME_SIZE], const char *text, size_t length);

/* NAME, *.DOMAIN, A.B.C.D or [IPV6], each with an optional :PORT; or IPv6 alone. */
const char *abx_parse_host(struct abx_host *host, const char *text, size_t length);

/* Whether `name` lies beneath `domain`, at any depth. */
bool abx_is_beneath(const char *name, const char *domain);

/* Port 0 asks whether any is allowed. */
bool abx_allows_name(const struct abx_route *route, const char *name, uint16_t port);
bool abx_allows_address(const struct abx_route *route, struct abx_endpoint endpoint);

/* Whether a name that is allowed may lead to `endpoint`. */
bool abx_may_lead_to(const struct abx_route *route, struct abx_endpoint endpoint);
