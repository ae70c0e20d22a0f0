/* The Landlock rules of the landlock level. */
#pragma once

#include "init/walls.h"

/*
 * The only wall, in three rings. init can signal nothing outside. A runner can also open only what
 * the guest was given, and /proc and terminals. A command loses those two, and can't signal the
 * helpers. The working folder is the private one.
 */
int abx_wall_in_place(struct abx_confinement *plan, const struct abx_blueprint *blueprint,
                      sandbox_error *err);
