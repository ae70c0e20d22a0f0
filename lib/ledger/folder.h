/* The state folder: what one user's processes share, with no daemon to hold it. */
#pragma once

#include <agentbox.h>
#include <limits.h>
#include <stdbool.h>

/* Gives its real path. `given` may be NULL. If it is missing and isn't to be made, that is ENOENT.
 */
int abx_find_state_folder(char path[PATH_MAX], const char *given, bool make, sandbox_error *err);

/* Opens a file there for reading and writing; `flags` may add O_CREAT. Failure is -1 with errno
 * set. */
int abx_open_state(const char *folder, const char *prefix, const char *name, int flags);
