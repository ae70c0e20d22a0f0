/* The options `hide` and `read_only`, as paths of the guest's. */
#pragma once

#include "wire/messages.h"

/* A relative path is looked for in the mounts that the policy has so far. */
int abx_add_shields(struct abx_policy *policy, const struct abx_fds *sources,
                    const sandbox_options *options, sandbox_error *err);
