/* Starting a machine room, for a level at which the guest has a kernel of its own. */
#pragma once

#include "init/blueprint.h"
#include "keeper/guest.h"

/* In place of abx_bear_init. */
int abx_bear_room(struct abx_guest *guest, struct abx_blueprint *blueprint,
                  const struct abx_cgroup_home *home, sandbox_error *err);

/* Adds what the runtime needs to `whole`, and holds the cgroup to that. */
int abx_limit_room(struct abx_guest *guest, sandbox_error *err);
