/* Vetting the sources of mounts, and preparing those that need the host's privilege. */
#pragma once

#include "ids/ids.h"
#include "init/blueprint.h"

/* Refuses one that would show the kernel's own files, or that can't have the overlay it needs. */
int abx_vet_sources(const struct abx_policy *policy, const struct abx_fds *sources,
                    sandbox_error *err);

/* Gives the blueprint copies of the host's descriptors. */
int abx_copy_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                     sandbox_error *err);

/* Does ahead the slow part of preparing a source of this owner's. */
void abx_expect_owner(const struct abx_ids *owner, const struct abx_ids *guest);

/* At the namespaces level. Where a mount can't be idmapped, the guest may become its owner instead.
 */
int abx_prepare_sources(struct abx_blueprint *blueprint, const struct abx_fds *sources,
                        struct abx_ids *guest, sandbox_error *err);
