/* What is kept about a sandbox, and where: its audit log, its tenant and its session. */
#pragma once

#include "wire/messages.h"

/* `fds` has the mounts' sources first. If there is a log, it is added. */
int abx_add_records(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                    sandbox_error *err);
