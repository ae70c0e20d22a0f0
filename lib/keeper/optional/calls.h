/* What a keeper does only for some policies. The caller tests the condition of each group. */
#pragma once

#include "keeper/state.h"

struct abx_attempt;

/* admission.c: with a log or a tenant. The second takes back a command that didn't start. */
int abx_admit_command(struct abx_keeper *keeper, const struct abx_job *job, sandbox_error *err);
void abx_retract_command(struct abx_keeper *keeper, const sandbox_error *why);
/* For any interpreter. */
int abx_admit_interpreter(struct abx_keeper *keeper, sandbox_error *err);

/* cells.c: with an interpreter. The first is the CPU time of those that aren't in `slot`. */
uint64_t abx_cpu_of_interpreters(const struct abx_keeper *keeper, const struct abx_slot *slot);
void abx_take_cell_order(struct abx_keeper *keeper, struct abx_slot *slot,
                         const struct abx_order *order);

/* census.c: with a runtime. */
int abx_await_kernel(struct abx_keeper *keeper, sandbox_error *err);
void abx_consult_deputy(struct abx_keeper *keeper, bool brief); /* and wait a while to hear */
void abx_prompt_deputy(struct abx_keeper *keeper);              /* if it is time */
bool abx_have_deputy_kill(struct abx_keeper *keeper, struct abx_slot *slot, bool runner_too);
void abx_expect_job(struct abx_keeper *keeper, const struct abx_slot *slot);
/* With no guest left: waits a while for what it sent to reach the proxy. */
void abx_let_bridges_finish(const struct abx_keeper *keeper);

/* changes.c: with a cow mount. */
int abx_stamp_start(struct abx_keeper *keeper, sandbox_error *err);
void abx_send_changes(struct abx_keeper *keeper, int host);
void abx_dismiss_clerk(struct abx_keeper *keeper);
int abx_save_changes(struct abx_keeper *keeper, sandbox_error *err); /* once the guest is gone */

/* chronicle.c: with a log, and harmless without. They fail if it can't be written. */
int abx_record_create(struct abx_keeper *keeper, sandbox_error *err);
int abx_check_log(struct abx_keeper *keeper, sandbox_error *err);
int abx_record_start(struct abx_keeper *keeper, const struct abx_job *job, sandbox_error *err);
void abx_take_last_input(struct abx_slot *slot);
void abx_record_exec(struct abx_keeper *keeper, const struct abx_errand *errand,
                     const struct abx_outcome *outcome);
void abx_record_error(struct abx_keeper *keeper, uint64_t command, const sandbox_error *error);
void abx_record_attempt(struct abx_keeper *keeper, const struct abx_attempt *attempt);
int abx_record_destroy(struct abx_keeper *keeper, bool confirmed, sandbox_error *err);

/* pooled.c: in a pool. */
int abx_start_interpreter(struct abx_keeper *keeper, sandbox_error *err);
void abx_take_lease(struct abx_keeper *keeper, const struct abx_lease *lease);
bool abx_survives_forked_runner(struct abx_keeper *keeper, const struct abx_slot *slot);
void abx_ring_steward(const struct abx_keeper *keeper, uint64_t news);

/* rounds.c: with a runtime. It returns the limits hit. */
uint64_t abx_watch_room(struct abx_keeper *keeper, struct abx_processes *all);
/* At the landlock level. */
void abx_watch_folder(struct abx_keeper *keeper, struct abx_processes *all);
void abx_glance_at_folder(struct abx_keeper *keeper);
/* Where abx_shares_task_count. The first is how many the rest of the machine may have, or -1. */
int abx_allow_for_other_tasks(void);
void abx_hold_tasks(struct abx_keeper *keeper, uint64_t tasks);

/* sentries.c: with allow_hosts or trace_network. `route` is the host's file, or -1. */
int abx_start_sentries(struct abx_keeper *keeper, int route, sandbox_error *err);
void abx_hear_sentries(struct abx_keeper *keeper); /* all that has happened so far */
void abx_stop_sentries(struct abx_keeper *keeper);

/* tenancy.c: with a tenant. The first changes `*home`. */
int abx_join_tenant(struct abx_keeper *keeper, const struct abx_cgroup_home **home,
                    sandbox_error *err);
int abx_spend_exec(struct abx_keeper *keeper, sandbox_error *err);
void abx_refund_exec(struct abx_keeper *keeper);
bool abx_charge_cpu(struct abx_keeper *keeper,
                    const struct abx_processes *all); /* true: all is spent */
void abx_enforce_cpu_budget(struct abx_keeper *keeper, const struct abx_processes *all);
void abx_vacate_seat(struct abx_keeper *keeper);
void abx_leave_tenant(struct abx_keeper *keeper); /* once the sandbox's cgroups are gone */

/* usage.c: when the host asks. */
void abx_send_usage(struct abx_keeper *keeper, int host);
