/* The guest's writable folders, in memory. The working folder is its root. */
#pragma once

#include "init/tree.h"

/* Failure is -1 with errno set. */
int abx_mount_memory(const char *path, uint64_t size, mode_t mode);

/*
 * Fills in the tree's scratch folders and their windows. Returns the top of the space, which the
 * last of those folders covers. `inner` is for a deputy, whose root has the mounts already.
 */
int abx_add_scratch(struct abx_tree *tree, const struct abx_policy *policy, bool inner);

/* Whether a guest's path lies in one of those folders. */
bool abx_is_in_scratch(const char *path);
