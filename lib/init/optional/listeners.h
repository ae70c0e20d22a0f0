/* The proxy's sockets, made here because a socket stays in the network where it was made. */
#pragma once

#include "wire/messages.h"

/*
 * Fills `sockets` as enum abx_guest_socket has them. `inner` is for a guest's own kernel, which
 * gets no watcher of resets. It takes init's capabilities.
 */
int abx_make_listeners(const struct abx_policy *policy, bool inner, struct abx_fds *sockets,
                       sandbox_error *err);
