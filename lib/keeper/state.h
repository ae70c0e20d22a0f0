/* What a keeper knows, shared by the files named at the end and by keeper/optional. */
#pragma once

#include "audit/log.h"
#include "base/processes.h"
#include "keeper/keeper.h"
#include "ledger/ledger.h"

struct abx_keeper;
struct abx_slot;

/* A descriptor in the keeper's loop. */
struct abx_watch {
    int fd;
    void (*ready)(struct abx_keeper *keeper, struct abx_slot *slot);
    struct abx_slot *slot;
};

/* Figures for the whole sandbox that only ever rise. */
struct abx_counters {
    uint64_t cpu, peak_memory, oom_kills, refused_forks, tenant_refused_forks;
};

/* A job while the host waits for its outcome. */
struct abx_errand {
    uint32_t action;
    int64_t started, deadline;
    int64_t cpu_limit, cpu_before, cpu_seen;
    bool alone; /* no other command has run beside it, so the sandbox's counters are its own */
    struct abx_counters before;
    uint64_t interpreters_cpu; /* by then. One that is between cells doesn't count as a command */
    uint64_t limits_hit;
    uint32_t verdict; /* the reason for which the keeper is killing it, or 0 */
    int64_t condemned;
    bool cleared; /* since then, a deputy has seen nothing of it left */
    bool reported;
    struct abx_report report;
    int socket;
    uint64_t number; /* of a command, in the log */
    struct abx_job asked;
    struct abx_refusals refusals;
    bool in_cell;              /* an interpreter is running one that the keeper has been told of */
    uint64_t accounted_for[2]; /* the output of its earlier cells */
};

static inline bool abx_is_logged(const struct abx_errand *errand)
{
    return errand->action == ABX_RUN && (!errand->asked.interpreter || errand->in_cell);
}

/* One runner. */
struct abx_slot {
    struct abx_slot *next;
    struct abx_watch runner;
    struct abx_watch host; /* has a descriptor while there is an errand */
    int far_end;           /* of its channel, while init is too busy to be handed it */
    int pid;               /* inside the sandbox; 0 until the runner has said */
    bool busy;             /* it has a job, or what a job left behind */
    bool killed;           /* by the keeper, though its channel may not show it yet */
    bool forked;           /* from a pool's template, and good for interpreters alone */
    int64_t reaped_cpu;
    struct abx_errand errand;
};

enum abx_sentry_role {
    ABX_PROXY,
    ABX_TRACER,
    ABX_SENTRIES
};

struct abx_sentry {
    pid_t pid; /* 0 if there is none */
    struct abx_watch channel;
    uint32_t syncs;
};

struct abx_tenancy {
    struct abx_ledger ledger;
    struct abx_tenant_place place;
    struct abx_cgroup_home home;
    uint64_t cpu_charged;
};

struct abx_chronicle {
    struct abx_log log;
    int streaks;       /* the sessions' table, if the policy has a session */
    uint32_t failures; /* in a row, if it has none */
    uint64_t commands, attempts, sent, received;
    bool gapped; /* a record has been dropped */
};

struct abx_pooling {
    struct abx_commission *commission; /* NULL outside a pool */
    bool waiting;                      /* to be handed out */
    int log;                           /* which is opened then */
    struct abx_fds ends;               /* the host's, of an interpreter that is starting */
    struct abx_watch greeting, failure;
};

/* What the deputy under a guest's own kernel last said. */
struct abx_nesting {
    struct abx_watch deputy;
    uint32_t asked, answered;
    int doomed; /* by the last inquiry */
    int64_t last_asked, next_round;
    struct abx_processes processes;
    uint64_t memory, scratch, limits_hit;
};

struct abx_keeper {
    struct abx_nesting nesting;
    struct abx_pooling pooling;
    struct abx_guest guest;
    struct abx_sentry sentries[ABX_SENTRIES];
    struct abx_tenancy tenancy;
    struct abx_chronicle chronicle;
    int events;
    struct abx_slot *slots; /* the most recently used first */
    size_t slot_count;
    struct abx_counters counters; /* as last read */
    bool counters_fresh;          /* nothing has run since */
    int64_t retired_cpu;
    int64_t born, expiry, next_patrol, next_balance, next_file_count, next_survey;
    uint64_t in_open_files, in_nameless_files;
    int64_t overdrawn;      /* since when something has run on a spent CPU budget, or 0 */
    int unfinished_surveys; /* in a row */
    int changes;            /* the folder, or -1 */
    int64_t since;          /* as in a file of changes */
    pid_t clerk;            /* the last, unless it has been reaped */
    bool ranked;            /* the OOM killer knows which command is the newest */
    bool had_orphans;       /* a runner has died, and may have left some */
    bool had_interpreter;   /* one was asked for, and may be idle in some slot */
    bool announced;
    bool ending, stopped; /* the second: because the host asked */
    sandbox_error why;
};

static inline bool abx_has_errand(const struct abx_slot *slot)
{
    return slot->host.fd >= 0;
}

static inline bool abx_is_between_cells(const struct abx_slot *slot)
{
    return abx_has_errand(slot) && slot->errand.asked.interpreter && !slot->errand.in_cell;
}

static inline bool abx_has_tenant(const struct abx_keeper *keeper)
{
    return keeper->tenancy.ledger.accounts;
}

static inline bool abx_has_log(const struct abx_keeper *keeper)
{
    return keeper->chronicle.log.open;
}

static inline bool abx_has_sentries(const struct abx_keeper *keeper)
{
    return keeper->sentries[ABX_PROXY].pid != 0 || keeper->sentries[ABX_TRACER].pid != 0;
}

static inline bool abx_tenant_caps(const struct abx_keeper *keeper, enum abx_term term)
{
    return abx_has_tenant(keeper) &&
           abx_ledger_limit(&keeper->tenancy.ledger, term) != SANDBOX_UNLIMITED;
}

/* RLIMIT_NPROC counts by user, so it is exact only in a namespace or for a user of the guest's own.
 */
static inline bool abx_shares_task_count(const struct abx_keeper *keeper)
{
    return keeper->guest.in_place && !(keeper->guest.layers & SANDBOX_LAYER_OWN_USER);
}

/* keeper.c */
int abx_watch(struct abx_keeper *keeper, struct abx_watch *watch);
void abx_mute(struct abx_keeper *keeper, const struct abx_watch *watch);
void abx_unwatch(struct abx_keeper *keeper, struct abx_watch *watch); /* and close */
void abx_end_sandbox(struct abx_keeper *keeper, int kind, const char *step, const char *message);

void abx_announce(struct abx_keeper *keeper, const sandbox_error *failure); /* which may be NULL */
int abx_begin_life(struct abx_keeper *keeper, sandbox_error *err);

/* The processes of commands, where `all` is those in the keeper's view. */
static inline const struct abx_processes *abx_commands_in(const struct abx_keeper *keeper,
                                                          const struct abx_processes *all)
{
    return keeper->guest.runtime ? &keeper->nesting.processes : all;
}

/* jobs.c */
struct abx_slot *abx_add_slot(struct abx_keeper *keeper); /* with no runner asked for yet */
struct abx_slot *abx_add_runner(struct abx_keeper *keeper);
void abx_remove_runner(struct abx_keeper *keeper, struct abx_slot *slot);
void abx_make_newest(struct abx_keeper *keeper, struct abx_slot *slot);
/* Returns whether no other command is running, and tells any that is that it isn't alone. */
bool abx_join_commands(struct abx_keeper *keeper, const struct abx_slot *slot);
void abx_take_stock(struct abx_keeper *keeper,
                    const struct abx_errand *errand); /* for an outcome */
void abx_request_forks(struct abx_keeper *keeper);
void abx_start_job(struct abx_keeper *keeper, struct abx_job *job, struct abx_fds *fds);
void abx_condemn(struct abx_keeper *keeper, struct abx_slot *slot, uint32_t verdict);
void abx_lose_runner(struct abx_keeper *keeper, struct abx_slot *slot, int fork_errnum);
void abx_try_to_conclude(struct abx_keeper *keeper, struct abx_slot *slot);

/* outcome.c */
void abx_read_counters(struct abx_keeper *keeper);
void abx_send_outcome(struct abx_keeper *keeper, struct abx_slot *slot);
/* An errand's CPU time, from what its processes show and from the cgroup's total. */
int64_t abx_correct_cpu(const struct abx_keeper *keeper, const struct abx_slot *slot, int64_t seen,
                        uint64_t by_cgroup);
void abx_measure(const struct abx_keeper *keeper, const struct abx_slot *slot,
                 struct abx_outcome *outcome);
void abx_send_failure(int host, const sandbox_error *error);
uint64_t abx_guest_tasks(const struct abx_processes *all);
/* `all` may be NULL, and then without a cgroup only what has ended counts. */
uint64_t abx_cpu_used(const struct abx_keeper *keeper, const struct abx_processes *all);

/* patrol.c */
void abx_plan_patrol(struct abx_keeper *keeper, int64_t delay);
int64_t abx_earliest_deadline(const struct abx_keeper *keeper);
/* Of all that the slot's runner has ever started, by /proc. */
int64_t abx_cpu_beneath(const struct abx_slot *slot, const struct abx_processes *all);
/* Kills all beneath a runner, and returns whether it saw nothing left alive. */
bool abx_kill_branch(struct abx_keeper *keeper, struct abx_slot *slot, bool runner_too);
int64_t abx_last_grace(const struct abx_keeper *keeper); /* for what was killed to be gone */
void abx_patrol(struct abx_keeper *keeper);

/* watchdog.c. Files are slow to count: so often, and for so long at most. */
#define ABX_COUNT_ROUND (100 * ABX_MILLISECOND)
#define ABX_LONGEST_COUNT (250 * ABX_MILLISECOND)
const struct abx_slot *abx_newest_command(const struct abx_keeper *keeper);
/* The guest's memory: exactly, if it may be above `limit`. */
uint64_t abx_weigh_guest(struct abx_keeper *keeper, struct abx_processes *all, uint64_t limit);
bool abx_watchdog_needs_census(const struct abx_keeper *keeper);
uint64_t abx_watchdog_round(struct abx_keeper *keeper,
                            struct abx_processes *all); /* the limits hit */
