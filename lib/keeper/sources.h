/* Vetting the sources of mounts, and preparing those that need the host's privilege. */
#pragma once

#include "init/blueprint.h"
#include "keeper/ids.h"

/* Gives the blueprint copies of the host's descriptors, unless one would show the kernel's own
 * files. */
int abx_vet_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                    sandbox_error *err);

/* At the namespaces level. Where a mount can't be idmapped, the guest may become its owner instead.
 */
int abx_prepare_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                        struct abx_ids *guest, sandbox_error *err);
