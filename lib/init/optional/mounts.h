/* The mounts that the caller asked for. */
#pragma once

#include <linux/openat2.h>

#include "init/blueprint.h"

/* While the host's tree is still in view: copies each source out of it. */
int abx_detach_sources(struct abx_blueprint *blueprint, sandbox_error *err);

/* Attaches them beneath the working folder, which is the new root. `stage` is for cow mounts. */
int abx_attach_sources(struct abx_blueprint *blueprint, int stage, sandbox_error *err);

/* As abx_open_in_root, for the place of a mount, making what is missing. */
int abx_open_target(const char *target, bool folder, uint64_t resolve);

/* Whether the guest might find a socket of the host's in a mount. */
bool abx_may_show_sockets(const struct abx_blueprint *blueprint);
