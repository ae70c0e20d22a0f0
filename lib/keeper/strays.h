/*
 * Descriptors that come from inside. Closing the last copy of one can block for as long as the
 * guest likes, on a pipe's lock or a lingering socket. So the keeper takes none that it doesn't
 * expect: they stay in their queue until it exits, after the guest.
 */
#pragma once

#include "wire/messages.h"

/*
 * Like abx_expect, without waiting. If `socket` isn't NULL the report may bring one TCP socket. Any
 * other descriptor is EBADMSG.
 */
int abx_take_report(int channel, struct abx_report *report, int *socket);

/* Closes the socket that a report brought. */
void abx_close_warily(int *socket);

/* Shuts a runner's channel, and closes it unless descriptors wait there. Returns whether it did. */
bool abx_close_channel(int *channel);
