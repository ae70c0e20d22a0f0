/* Sending from the host, whose event loop may have made a channel non-blocking. */
#pragma once

#include "wire/channel.h"

/*
 * As abx_send, but it waits for room even on a channel that isn't blocking.
 *
 * Linux refuses to send descriptors while the user has more in flight than the sender's soft limit
 * on open files, and a guest of the same user can bring that about. The host's limit isn't ours to
 * raise, so a courier then sends the message: a passing child, with the host's hard limit. It can't
 * show the host's credentials, so a message with a `sender` fails with ETOOMANYREFS instead.
 */
int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds);
