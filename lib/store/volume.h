/* Named folders in the data folder, for sandboxes to mount. */
#pragma once

#include <agentbox.h>
#include <limits.h>

/*
 * Gives the path of the volume's files, and makes it first if need be. Returns a descriptor that
 * keeps it from being removed while it is open.
 */
int abx_hold_volume(const char *name, const char *tenant, const char *data_folder,
                    char path[PATH_MAX], sandbox_error *err);
