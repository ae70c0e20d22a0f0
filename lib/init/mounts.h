/* The mounts that the caller asked for. */
#pragma once

#include "init/blueprint.h"

/* While the host's tree is still in view: cuts loose from it, and copies each source out of it. */
int abx_detach_sources(struct abx_blueprint *blueprint, sandbox_error *err);

/* Attaches them beneath the working folder, which is the new root. */
int abx_attach_sources(const struct abx_blueprint *blueprint, sandbox_error *err);
