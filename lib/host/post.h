/* Sending descriptors from the host, whose limits are the caller's and may be low. */
#pragma once

#include "wire/channel.h"

/* As abx_send, but it waits for room even on a channel that isn't blocking. */
int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds);
