/* Sending from the host, whose event loop may have made a channel non-blocking. */
#pragma once

#include "wire/channel.h"

/* As abx_send, but it waits for room even on a channel that isn't blocking. */
int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds);
