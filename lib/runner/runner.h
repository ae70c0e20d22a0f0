/*
 * A runner does one job at a time, inside the sandbox and with the guest's rights. It is a
 * subreaper: whatever a command starts stays beneath it, in any session, and so can be found.
 */
#pragma once

#include "wire/messages.h"

/* Returns when the keeper has no more use for it. */
void abx_runner_main(int channel, const struct abx_limits *limits);
