/* This process's one link to its spawner. */
#pragma once

#include "wire/messages.h"

/*
 * Has a keeper started on `control`, by a spawner that has exactly the calling thread's rights.
 * The caller holds forks off (host/forks.h), so no child inherits the link half changed.
 */
int abx_request_keeper(int control, const struct abx_policy *policy, const struct abx_fds *sources,
                       sandbox_error *err);

/* The spawner stays for as long as its sandboxes do. */
void abx_drop_link(void);
