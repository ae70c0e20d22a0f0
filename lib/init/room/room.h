/*
 * init in a machine room: it builds the guest's tree inside a second one, starts the runtime, and
 * then does nothing but carry the keeper's channels to and from the new kernel.
 */
#pragma once

#include "confine/confine.h"
#include "init/tree.h"

/* In place of abx_start_tree and abx_finish_tree. */
int abx_start_room(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err);
int abx_finish_room(struct abx_tree *tree, struct abx_blueprint *blueprint, sandbox_error *err);

/* In place of abx_lock_down, which it includes. */
int abx_start_runtime(struct abx_blueprint *blueprint, const struct abx_confinement *plan,
                      uint64_t *layers, sandbox_error *err);

/* Returns when the runtime or the keeper is gone. */
void abx_tend_room(const struct abx_blueprint *blueprint);
