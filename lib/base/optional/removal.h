/* Removing a tree that a guest made, whatever its depth and modes. No link is followed. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

/* Opens a folder after giving its owner `rights`. `*mode` is what to restore, or -1. */
DIR *abx_enter_folder(int parent, const char *name, mode_t rights, int *mode);

/* Returns whether the folder is gone. */
bool abx_remove_tree(int parent, const char *name);
