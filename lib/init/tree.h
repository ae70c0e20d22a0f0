/* Building the guest's file tree and moving into it. */
#pragma once

#include "init/blueprint.h"
#include "init/system.h"

#define ABX_SCRATCH_FOLDERS 5

struct abx_tree {
    int scratch[ABX_SCRATCH_FOLDERS];
    bool own_proc;
    struct abx_fds windows; /* enum abx_window */
};

/*
 * The first does what needs no policy; if molded, the root is a copy of a mold and has most of
 * that. They close nothing on failure, since init then exits.
 */
int abx_start_tree(struct abx_tree *tree, const struct abx_blueprint *blueprint,
                   sandbox_error *err);
int abx_finish_tree(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err);

/*
 * The steps of those two, for a machine room, which has two trees. Each works on the one that is
 * the working folder, and the first makes a new one that. The fourth fails with errno set.
 */
int abx_add_skeleton(bool bare, bool devices, sandbox_error *err);
int abx_hide_project(const struct abx_policy *policy, sandbox_error *err);
int abx_furnish_tree(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err);
int abx_seal_root(void);
int abx_move_in(sandbox_error *err);

/* Turns this process's new mount namespace into a mold: the read-only part of a tree with no
 * mounts. */
int abx_build_mold(void);

/* Stops mounts from spreading between the host's tree and this copy of it. */
int abx_cut_loose(sandbox_error *err);

/* Opens a path as the guest will resolve it. `resolve` is as for openat2. -1 with errno set. */
int abx_open_in_root(const char *path, uint64_t resolve);
