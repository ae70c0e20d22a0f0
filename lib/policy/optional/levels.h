/* What a level can't honour, and so refuses by name. */
#pragma once

#include "wire/messages.h"

/* Before anything is pulled, opened or made for the sandbox. */
int abx_check_level_options(const sandbox_options *options, sandbox_error *err);

/* Once the mounts and volumes are in the policy. */
int abx_check_level_mounts(const struct abx_policy *policy, sandbox_error *err);
