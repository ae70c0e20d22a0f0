/* From checked options to the message that a sandbox is built from. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"
#include "wire/messages.h"

/*
 * Fills `policy` and the guest's `environment`, and opens each mount's source into `sources` with
 * the caller's own rights.
 */
int abx_make_policy(struct abx_policy *policy, struct abx_fds *sources,
                    struct abx_buffer *environment, const sandbox_options *options,
                    sandbox_error *err);

static inline size_t abx_policy_length(const struct abx_policy *policy)
{
    return offsetof(struct abx_policy, text) + policy->text_length;
}
