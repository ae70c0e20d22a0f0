/* The cgroups beneath which sandboxes get theirs. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>
#include <sys/types.h>

enum abx_controller {
    ABX_CG_MEMORY,
    ABX_CG_PIDS,
    ABX_CG_CPU,
    ABX_CG_CPUACCT,
    ABX_CONTROLLERS,
};

/* One folder on v2. On v1, one for each hierarchy that the caller can write to. */
struct abx_cgroup_home {
    uint32_t version; /* 0 if there is none */
    int count;
    int folders[ABX_CONTROLLERS];
    int folder_of[ABX_CONTROLLERS]; /* an index into `folders`, or -1 */
    char prefix[40];                /* of the names of sandboxes' cgroups; a keeper's pid follows */
    bool has_unified;               /* where `version` isn't 2: the caller's v2 cgroup, for BPF */
    int unified;
};

#define ABX_TENANT_PREFIX "agentbox-tenant-"

/*
 * The caller's own cgroups, as far as it may make children there; else its delegated unit; else a
 * new scope, to which this process moves. Finding none is no failure; being too short of memory or
 * descriptors to look is, with -1 and errno.
 */
int abx_cgroup_find_home(struct abx_cgroup_home *home);

/* The v2 cgroup that the `cgroup_parent` option names. */
int abx_cgroup_adopt_home(struct abx_cgroup_home *home, const char *path, sandbox_error *err);

/* Removes the cgroups of keepers that were killed. Returns how many are still emptying. */
int abx_cgroup_sweep(const struct abx_cgroup_home *home);
