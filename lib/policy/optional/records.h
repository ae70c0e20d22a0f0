/* What is kept about a sandbox, and where: its audit log, its tenant and its session. */
#pragma once

#include "wire/messages.h"

/* Stands for the labels tenant, user and session. It is 0 without the last. */
uint64_t abx_session_of(const sandbox_options *options);

/* `fds` has the mounts' sources first. If there is a log, it is added. */
int abx_add_records(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                    sandbox_error *err);
