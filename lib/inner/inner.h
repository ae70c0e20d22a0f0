/*
 * The helper as the first process of a guest's own kernel: the keeper's deputy. It furnishes that
 * kernel, forks the inner bridge, and then serves as init does anywhere.
 */
#pragma once

#include "init/tree.h"
#include "inner/machine.h"
#include "runner/runner.h"

/* `where` is ABX_IN_GVISOR or ABX_IN_MACHINE. Returns an exit status. */
int abx_inner_main(const char *where);

/* furniture.c. With `fixed_root` -1, a read-only mount is made of the live root by a remount. */
int abx_furnish_kernel(struct abx_tree *tree, const struct abx_policy *policy, int live_root,
                       int fixed_root, sandbox_error *err);

/* identity.c. The first is for init, and the second for the bridge, which helps it. */
int abx_take_deputys_ids(bool gvisor, int bridge);
int abx_take_bridges_ids(bool gvisor, int init);
int abx_become_guest(const struct abx_regime *regime);

/* gateway.c: the inner bridge, with `listeners` as abx_make_listeners gives them. */
void abx_run_gateway(int trunk, int init, const struct abx_fds *listeners);

/* deputy.c. The first comes before anything covers /proc/meminfo. */
int abx_open_gauges(void);
void abx_take_office(const struct abx_regime *regime, const struct abx_tree *tree);
void abx_answer_inquiry(int channel, const struct abx_inquiry *inquiry);
