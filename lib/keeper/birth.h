/* Starting init: its namespaces, its ids and its cgroup, none of which depends on the policy. */
#pragma once

#include "init/blueprint.h"
#include "keeper/guest.h"

/* `mold` may be NULL. init has been told all that it needs to begin, and hasn't been heard from. */
int abx_bear_init(struct abx_guest *guest, struct abx_blueprint *blueprint,
                  const struct abx_mold *mold, sandbox_error *err);
