/* The mounts that the caller asked for. */
#pragma once

#include <linux/openat2.h>

#include "init/blueprint.h"

/* Stops mounts from spreading between the host's tree and this copy of it. */
int abx_cut_loose(sandbox_error *err);

/* While the host's tree is still in view: copies each source out of it. */
int abx_detach_sources(struct abx_blueprint *blueprint, sandbox_error *err);

/* Attaches them beneath the working folder, which is the new root. `stage` is for cow mounts. */
int abx_attach_sources(struct abx_blueprint *blueprint, int stage, sandbox_error *err);

/* Opens a path as the guest will resolve it. `resolve` is as for openat2. -1 with errno set. */
int abx_open_in_root(const char *path, uint64_t resolve);

/* The same for the place of a mount, making what is missing. */
int abx_open_target(const char *target, bool folder, uint64_t resolve);
