/* What the guest is told of the machine. The working folder is the new root. Failure is -1 with
 * errno set. */
#pragma once

#include "init/tree.h"

/* A new one at "proc", with nothing covered. */
int abx_mount_new_proc(void);

int abx_add_proc(struct abx_tree *tree);

/* For a runtime that makes so many user namespaces and mounts its own: nothing is covered. */
int abx_add_open_proc(struct abx_tree *tree, int user_namespaces);

/* Covers the files that give the machine's size with two of the sandbox's own, made backstage. */
#define ABX_SIZE_FILES 2
int abx_show_own_size(const struct abx_limits *limits);
