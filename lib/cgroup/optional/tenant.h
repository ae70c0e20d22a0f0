/* A tenant's cgroups, beneath which its sandboxes get theirs. The caller holds the ledger's lock.
 */
#pragma once

#include "cgroup/home.h"
#include "ledger/ledger.h"

/* Makes `home` the cgroups at `place`, and keeps the sweep from them until they are released. */
int abx_tenant_cgroup_open(struct abx_cgroup_home *home, const struct abx_tenant_place *place,
                           sandbox_error *err);
void abx_tenant_cgroup_release(const struct abx_cgroup_home *home);

/* Makes them beneath `home`, notes where, and opens them. `err` can't be NULL. */
int abx_tenant_cgroup_make(struct abx_cgroup_home *home, struct abx_tenant_place *place,
                           const char *name, sandbox_error *err);

/* `terms` is by enum abx_term. One that the machine can't hold is an error. */
int abx_tenant_cgroup_limit(const struct abx_cgroup_home *home, const uint64_t *terms,
                            sandbox_error *err);

/* How many forks have been refused there. Before Linux 6.11, and on v1, a sandbox's own count has
 * them. */
uint64_t abx_tenant_refused_forks(const struct abx_cgroup_home *home);

/* Those that still hold a sandbox's stay. */
void abx_tenant_cgroup_remove(const struct abx_tenant_place *place);
