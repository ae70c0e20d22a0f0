/* An image as a sandbox's root. */
#pragma once

#include "policy/policy.h"

/* Opens the image that the options name, and calls abx_make_policy. */
int abx_make_image_policy(struct abx_policy *policy, struct abx_fds *sources,
                          struct abx_outlook *outlook, const sandbox_options *options,
                          const sandbox_pool_options *pool, const struct abx_tag *tag,
                          sandbox_error *err);
