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

/* It closes nothing on failure, since init then exits. */
int abx_build_tree(struct abx_tree *tree, const struct abx_blueprint *blueprint,
                   sandbox_error *err);
