/* The kernel that `agentbox kernel prepare` has put in the data folder, for the levels that boot
 * one. */
#pragma once

#include "policy/policy.h"

/* Mounts it at ABX_KERNEL_FOLDER, if the level needs it. It comes after the caller's mounts. */
int abx_add_kernel(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                   const sandbox_options *options, sandbox_error *err);

/* Returns a descriptor of its folder, which isn't removed while that is open. */
int abx_hold_kernel(const char *data_folder, sandbox_error *err);
