/* From checked options to the message that a sandbox is built from. */
#pragma once

#include <agentbox.h>

#include "wire/messages.h"

/* Fills `policy`, and opens each mount's source into `sources` with the caller's own rights. */
int abx_make_policy(struct abx_policy *policy, struct abx_fds *sources,
                    const sandbox_options *options, sandbox_error *err);

static inline size_t abx_policy_length(const struct abx_policy *policy)
{
    return offsetof(struct abx_policy, text) + policy->text_length;
}
