/* Adding mounts to a policy, with their sources opened. */
#pragma once

#include "policy/optional/mounts.h"
#include "wire/messages.h"

/* An empty path for the guest makes it the root. */
int abx_add_mount(struct abx_policy *policy, struct abx_fds *sources, const struct abx_mount *mount,
                  sandbox_error *err);
int abx_add_mounts(struct abx_policy *policy, struct abx_fds *sources,
                   const sandbox_options *options, sandbox_error *err);

/* Refuses a real `path` in a mount that the guest can write to, or with `any` in any mount. */
int abx_keep_from_guest(const struct abx_policy *policy, const struct abx_fds *sources,
                        const char *option, const char *path, bool any, sandbox_error *err);

/* The same for each folder on the way to `path`, which may be relative and needn't exist. */
int abx_keep_way_from_guest(const struct abx_policy *policy, const struct abx_fds *sources,
                            const char *option, const char *path, sandbox_error *err);
