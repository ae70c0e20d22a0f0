/* What some options add to the guest's files, beside the caller's own mounts. */
#pragma once

#include "policy/optional/python.h"
#include "policy/policy.h"

int abx_add_python(struct abx_policy *policy, struct abx_fds *sources, struct abx_python *python,
                   const char *given, sandbox_error *err);
int abx_add_workspace_link(struct abx_policy *policy, const char *given, sandbox_error *err);
int abx_list_mounts(const struct abx_policy *policy, const struct abx_fds *sources,
                    struct abx_outlook *outlook, sandbox_error *err);

/* For the landlock level. */
int abx_name_private_folder(struct abx_policy *policy, struct abx_outlook *outlook,
                            sandbox_error *err);
void abx_rename_folder(struct abx_outlook *outlook, const char *digits);
