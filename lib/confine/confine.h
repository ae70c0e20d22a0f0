/* Locking a process, and all that descends from it, out of everything but what it was given. */
#pragma once

#include "confine/filter.h"
#include "confine/landlock.h"
#include "wire/messages.h"

/* Each ruleset is a descriptor, or -1 for none. */
struct abx_confinement {
    struct abx_filter filter;
    int landlock_abi;
    int for_init;
    struct abx_ruleset for_runners, for_commands;
    bool own_kernel;
};

/* Adds the layers that it applied to `*layers`. */
int abx_lock_down(const struct abx_confinement *plan, uint64_t *layers, sandbox_error *err);

/* Its first step alone. */
int abx_limit_resources(const struct abx_confinement *plan, sandbox_error *err);

/* Returns 0, or -1 with errno set. It takes CAP_SETPCAP. */
int abx_empty_bounding_set(void);
