/* Paths that are hidden, or kept read-only. */
#pragma once

#include "wire/messages.h"

/* Once all mounts are attached. `stage` is the top of the scratch space, which no guest sees. */
int abx_raise_shields(const struct abx_policy *policy, int stage, sandbox_error *err);
