/* The options that name something stored, which is locked while the sandbox lives. */
#pragma once

#include "policy/policy.h"

/* Before any other mount. */
int abx_add_root(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                 const sandbox_options *options, const struct abx_root *root, sandbox_error *err);

int abx_add_volumes(struct abx_policy *policy, struct abx_fds *sources, struct abx_outlook *outlook,
                    const sandbox_options *options, sandbox_error *err);

/* Last of all, since it clears the folder of changes that have been applied. */
int abx_add_changes_folder(struct abx_policy *policy, struct abx_fds *fds,
                           struct abx_outlook *outlook, const char *path, sandbox_error *err);
