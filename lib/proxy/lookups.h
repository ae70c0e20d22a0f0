/*
 * The guest's resolver. It asks nobody: an allowed name gets an address that stands in for it, and
 * any other doesn't exist. Only the main thread calls these.
 */
#pragma once

#include "net/hosts.h"
#include "wire/sentry.h"

void abx_serve_lookup(int socket, const struct abx_route *route);

/* Turns a DNS query into its answer, in place. Returns the length, or 0 if there is none to give.
 */
#define ABX_DNS_SIZE 512
size_t abx_answer_lookup(uint8_t message[ABX_DNS_SIZE], size_t length,
                         const struct abx_route *route);

/* The name that `address` stands in for, or NULL. */
const char *abx_name_at(struct abx_address address);
