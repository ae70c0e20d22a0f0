/*
 * Where the guest has a kernel of its own, the keeper sees none of its processes. It asks the init
 * there, its deputy, to look and to kill. Whoever takes that kernel writes the answers, so no limit
 * that protects the host rests on them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ABX_MAX_BRANCHES 1024

/* Runners go by their pids inside, and 0 is none. */
struct abx_inquiry {
    uint32_t type;
    uint32_t number;
    int32_t newest;      /* its command dies first when memory is short */
    int32_t doomed;      /* all beneath it is to be killed */
    uint32_t runner_too; /* and so is that runner */
    uint32_t brief;      /* no branches are wanted */
};

/* Sent without the unused end of `branches`. */
struct abx_census {
    uint32_t type;
    uint32_t number;
    uint32_t survivors; /* of the doomed */
    uint32_t branch_count;
    uint64_t memory, scratch, limits_hit, oom_kills;
    struct abx_branch {
        int32_t runner;
        uint32_t tasks;
        int64_t cpu; /* of all that it has ever started */
    } branches[ABX_MAX_BRANCHES];
};

static inline size_t abx_census_length(const struct abx_census *census)
{
    return offsetof(struct abx_census, branches) + census->branch_count * sizeof(struct abx_branch);
}
