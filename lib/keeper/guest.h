/* A sandbox as its keeper holds it: init, the cgroup, and the windows to look in through. */
#pragma once

#include "base/processes.h"
#include "cgroup/cgroup.h"
#include "ids/ids.h"
#include "mold/mold.h"
#include "runtime/runtime.h"
#include "wire/messages.h"

/* What the private folder of the landlock level held at the last look. */
struct abx_tally {
    uint64_t bytes, files;
};

struct abx_guest {
    const struct abx_policy *policy;
    const struct abx_limits *limits;
    bool in_place; /* the landlock level */
    struct abx_ids ids;
    int control; /* to the host */
    int users;   /* as in a mold, for when there is none */
    pid_t init_pid;
    int init;    /* pidfd */
    int channel; /* to init */
    int windows[ABX_WINDOWS];
    struct abx_fds cow_layers; /* enum abx_layer. They outlast the guest */
    struct abx_view view;
    struct abx_cgroup cgroup;
    uint64_t layers;
    int landlock_abi;
    int init_oom_score;
    struct abx_tally scratch, tmp;
    bool expects_mount; /* and holds a namespace to map its owner */
    bool folder_left;   /* it couldn't be removed */
    /* What gives the guest a kernel of its own, or NULL; and the limits of the two together. */
    const struct abx_runtime *runtime;
    struct abx_limits whole;
};

/* The one in force. */
static inline uint32_t abx_level_of(const struct abx_guest *guest)
{
    if (guest->policy && guest->policy->isolation != SANDBOX_ISOLATION_AUTO)
        return guest->policy->isolation;
    return guest->in_place ? SANDBOX_ISOLATION_LANDLOCK : SANDBOX_ISOLATION_NAMESPACES;
}

/* Whether a cgroup measures the guest's memory, and nothing else's. */
static inline bool abx_has_own_gauges(const struct abx_guest *guest)
{
    return (guest->layers & SANDBOX_LAYER_CGROUP_MEMORY) && !guest->runtime;
}

/* Builds the sandbox at one level, from `policy` and `control`. Whatever it returns, abx_guest_end
 * must follow. */
int abx_guest_start(struct abx_guest *guest, bool in_place, const struct abx_fds *sources,
                    const struct abx_cgroup_home *home, sandbox_error *err);

/*
 * The same at the namespaces level, in two halves. The first needs no policy, and `mold` may be
 * NULL. If either fails, the caller ends the guest and starts it again the usual way, which is
 * where errors come from.
 */
int abx_guest_start_ahead(struct abx_guest *guest, const struct abx_create *kind,
                          const struct abx_cgroup_home *home, const struct abx_mold *mold);
int abx_guest_resume(struct abx_guest *guest, const struct abx_fds *sources);

/* If the sandbox holds nothing but runners, kills it. True if so, and nothing in it will ever run
 * again. */
bool abx_guest_silence(const struct abx_guest *guest,
                       bool (*is_runner)(const void *context, int pid), const void *context);

#define ABX_QUICK_EXIT (20 * ABX_MILLISECOND)
#define ABX_SLOWEST_EXIT (60 * ABX_SECOND)

/* Kills every process and removes the cgroup. False if some process wouldn't die. */
bool abx_guest_end(struct abx_guest *guest);
