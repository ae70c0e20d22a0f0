/* The proxy's sockets, made here because a socket stays in the network where it was made. */
#pragma once

#include "wire/messages.h"

/*
 * Fills `sockets` as enum abx_guest_socket has them, but for the watcher of `resets` if that isn't
 * wanted. It takes init's capabilities.
 */
int abx_make_listeners(const struct abx_policy *policy, bool resets, struct abx_fds *sockets,
                       sandbox_error *err);
