/* The guest's connections. Each has two threads, one for each direction. */
#pragma once

#include "net/hosts.h"
#include "wire/sentry.h"

void abx_prepare_connections(const struct abx_route *route, uint64_t max_traffic);

/* These are for the main thread. */
bool abx_has_room(void);
bool abx_accept(int listener); /* false if none was waiting */

/* Ends the oldest connection that the guest has been done with for a while, if there is one. */
void abx_make_room(void);

/* Whether a connection still has something of the guest's to deliver. */
bool abx_is_sending(void);

/* As the proxy ends: cuts off what is unfinished, and tells of all. Nothing more is dialled. */
void abx_end_connections(void);
