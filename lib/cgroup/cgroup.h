/* One sandbox's cgroup, on v1 or v2. With no home, every call here does nothing. */
#pragma once

#include <stdbool.h>

#include "cgroup/home.h"
#include "wire/messages.h"

enum abx_gauge {
    ABX_GAUGE_CPU, /* nanoseconds */
    ABX_GAUGE_MEMORY,
    ABX_GAUGE_PEAK_MEMORY,
    ABX_GAUGE_OOM_KILLS,
    ABX_GAUGE_REFUSED_FORKS,
    ABX_GAUGES,
};

struct abx_cgroup {
    struct abx_cgroup_home home;
    char name[56];
    int made; /* how many of the home's folders have it so far */
    int folders[ABX_CONTROLLERS];
    int gauges[ABX_GAUGES];
    uint64_t layers;
    uint64_t max_tasks;
    bool made_unified;
};

void abx_cgroup_init(struct abx_cgroup *cgroup, const struct abx_cgroup_home *home);

int abx_cgroup_make(struct abx_cgroup *cgroup, sandbox_error *err);

/* `tasks` is the bound on the guest's and the helpers' together. */
int abx_cgroup_limit(struct abx_cgroup *cgroup, const struct abx_limits *limits, uint64_t tasks,
                     sandbox_error *err);

/* Opens the files to which a process writes "0" to enter. */
int abx_cgroup_open_doors(const struct abx_cgroup *cgroup, struct abx_fds *doors,
                          sandbox_error *err);

/* Opens a v2 cgroup that holds the sandbox alone. If there is none yet, `init` is moved to a new
 * one. Failure is -1 with errno set. */
int abx_cgroup_open_v2(struct abx_cgroup *cgroup, pid_t init);

/* Whether it has ever had as many tasks as it may. */
bool abx_cgroup_was_full(const struct abx_cgroup *cgroup);

bool abx_cgroup_has(const struct abx_cgroup *cgroup, enum abx_gauge gauge);
uint64_t abx_cgroup_read(const struct abx_cgroup *cgroup, enum abx_gauge gauge);
void abx_cgroup_limit_tasks(struct abx_cgroup *cgroup, uint64_t tasks);

/* Killed processes need CPU to exit, and a tight quota would drag that out. */
void abx_cgroup_release_cpu(const struct abx_cgroup *cgroup);

void abx_cgroup_remove(struct abx_cgroup *cgroup);

/* One cgroup, if it is empty. */
void abx_cgroup_remove_folder(int parent, const char *name);
