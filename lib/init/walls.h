/* The Landlock rules of each level. */
#pragma once

#include "confine/confine.h"
#include "init/tree.h"

/*
 * A second wall behind the mounts: only the guest's tree can be reached, even through a stray
 * descriptor, and only its writable places can be changed.
 */
int abx_wall_tree(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                  const struct abx_tree *tree);

/*
 * The only wall, in three rings. init can signal nothing outside. A runner can also open only what
 * the guest was given, and /proc and terminals. A command loses those two, and can't signal the
 * helpers. The working folder is the private one.
 */
int abx_wall_in_place(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                      sandbox_error *err);
