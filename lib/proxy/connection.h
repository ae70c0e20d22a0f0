/* The guest's connections. Each has two threads, one for each direction. */
#pragma once

#include "net/hosts.h"

void abx_prepare_connections(const struct abx_route *route, uint64_t max_traffic);

/* These are for the main thread. */
bool abx_has_room(void);
void abx_accept(int listener);

/* As the proxy ends. No connection is told of after this. */
void abx_tell_of_open_connections(void);
