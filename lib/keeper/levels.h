/* Which isolation level starts, and what to tell the caller when none does. */
#pragma once

#include "keeper/guest.h"

/* `guest` has its policy and control socket, and may have been started ahead. On failure nothing is
 * left of it. */
int abx_start_at_best_level(struct abx_guest *guest, const struct abx_fds *sources,
                            const struct abx_cgroup_home *home, sandbox_error *err);
