/* The data folder, where a user's images and volumes lie. */
#pragma once

#include <agentbox.h>
#include <limits.h>
#include <stdbool.h>

/*
 * Returns a descriptor, fit for flock, of `part`: a folder in the data folder that only this user
 * can enter. `given` is the option, or NULL. If it is missing and isn't to be made, that is
 * SANDBOX_ERR_FILE, with ENOENT. `err` must not be NULL if that is to be told apart.
 */
int abx_open_store(const char *given, const char *part, bool make, sandbox_error *err);

/* Copies the caller's struct, which may be NULL. */
int abx_read_store(sandbox_store *store, const sandbox_store *given, sandbox_error *err);

/* Where the data folder is, or would be. It may be relative. */
int abx_name_data_folder(char path[PATH_MAX], const char *given, sandbox_error *err);

/* Opens a folder beneath `parent` in the same way, and follows no link. -1 with errno set. */
int abx_open_subfolder(int parent, const char *name, bool make);
