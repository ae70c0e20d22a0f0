/*
 * Giving jobs to runners and hearing back. A runner lives among the guest's processes, so nothing
 * here blocks on one or believes it about anything that matters.
 */
#include <signal.h>

#include "base/clock.h"
#include "base/error.h"
#include "keeper/optional/calls.h"
#include "keeper/state.h"
#include "keeper/strays.h"

enum {
    MAX_RUNNERS = 4096,
    MAX_IDLE_RUNNERS = 2
};

static void on_runner(struct abx_keeper *keeper, struct abx_slot *slot);
static void on_host(struct abx_keeper *keeper, struct abx_slot *slot);

/* The helpers aren't the guest's, so they come on top of `pids`. A deputy is another user. */
static uint64_t task_limit(const struct abx_keeper *keeper)
{
    return keeper->guest.limits->pids + (keeper->guest.runtime ? 0 : 1) + keeper->slot_count;
}

/* Around a runtime, the cgroup counts its threads and none of the guest's. */
static void fit_cgroup_to_helpers(struct abx_keeper *keeper)
{
    if (!keeper->guest.runtime)
        abx_cgroup_limit_tasks(&keeper->guest.cgroup, task_limit(keeper));
}

static void unlink_slot(struct abx_keeper *keeper, const struct abx_slot *slot)
{
    struct abx_slot **link = &keeper->slots;
    while (*link && *link != slot)
        link = &(*link)->next;
    *link = slot->next;
}

void abx_remove_runner(struct abx_keeper *keeper, struct abx_slot *slot)
{
    unlink_slot(keeper, slot);
    abx_mute(keeper, &slot->runner);
    if (!abx_close_channel(&slot->runner.fd))
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "runner",
                        "a runner's channel couldn't be closed safely");
    abx_unwatch(keeper, &slot->host);
    abx_close(&slot->far_end);
    keeper->retired_cpu += slot->reaped_cpu;
    keeper->slot_count--;
    fit_cgroup_to_helpers(keeper);
    free(slot);
}

void abx_request_forks(struct abx_keeper *keeper)
{
    for (struct abx_slot *slot = keeper->slots; slot; slot = slot->next) {
        if (slot->far_end < 0 || slot->forked)
            continue;
        struct abx_fds fds = {.count = 1, .fd = {slot->far_end}};
        if (abx_send_note(keeper->guest.channel, ABX_FORK, &fds, MSG_DONTWAIT) < 0)
            return;
        abx_close(&slot->far_end);
    }
}

struct abx_slot *abx_add_slot(struct abx_keeper *keeper)
{
    errno = EAGAIN;
    struct abx_slot *slot = keeper->slot_count < MAX_RUNNERS ? malloc(sizeof *slot) : NULL;
    if (!slot)
        return NULL;
    *slot = (struct abx_slot){.next = keeper->slots,
                              .runner = {-1, on_runner, slot},
                              .host = {-1, on_host, slot},
                              .far_end = -1};
    keeper->slots = slot;
    keeper->slot_count++;
    fit_cgroup_to_helpers(keeper);

    if (abx_socket_pair(SOCK_SEQPACKET, &slot->runner.fd, &slot->far_end) == 0 &&
        abx_watch(keeper, &slot->runner) == 0)
        return slot;
    int errnum = errno;
    abx_remove_runner(keeper, slot);
    errno = errnum;
    return NULL;
}

struct abx_slot *abx_add_runner(struct abx_keeper *keeper)
{
    struct abx_slot *slot = abx_add_slot(keeper);
    if (slot)
        abx_request_forks(keeper);
    return slot;
}

static bool is_idle(const struct abx_slot *slot)
{
    return !slot->busy && !slot->killed && !abx_has_errand(slot);
}

static struct abx_slot *find_runner(struct abx_keeper *keeper, const struct abx_job *job)
{
    struct abx_slot *found = NULL;
    for (struct abx_slot *slot = keeper->slots; slot; slot = slot->next)
        if (is_idle(slot) && (slot->forked ? job->interpreter : !found))
            found = slot;
    return found ?: abx_add_runner(keeper);
}

void abx_make_newest(struct abx_keeper *keeper, struct abx_slot *slot)
{
    unlink_slot(keeper, slot);
    slot->next = keeper->slots;
    keeper->slots = slot;
}

bool abx_join_commands(struct abx_keeper *keeper, const struct abx_slot *slot)
{
    bool alone = true;
    for (struct abx_slot *other = keeper->slots; other; other = other->next) {
        alone &= other == slot || is_idle(other) || other->errand.action != ABX_RUN ||
                 abx_is_between_cells(other);
        other->errand.alone = false;
    }
    return alone;
}

static void begin_errand(struct abx_keeper *keeper, struct abx_slot *slot,
                         const struct abx_job *job)
{
    bool alone = job->action == ABX_RUN && abx_join_commands(keeper, slot);
    abx_make_newest(keeper, slot);
    if (!keeper->counters_fresh || abx_tenant_caps(keeper, ABX_TERM_PIDS))
        abx_read_counters(keeper);
    keeper->counters_fresh = false;
    slot->errand = (struct abx_errand){
        .action = job->action,
        .started = abx_now(),
        .deadline = job->deadline,
        .cpu_limit = job->cpu_time,
        .cpu_before = slot->reaped_cpu,
        .alone = alone,
        .before = keeper->counters,
        .socket = -1,
        .number = keeper->chronicle.commands,
        .asked = *job,
    };
    slot->errand.interpreters_cpu =
        alone && keeper->had_interpreter ? abx_cpu_of_interpreters(keeper, slot) : 0;
    keeper->ranked &= job->action != ABX_RUN;
    keeper->overdrawn = job->action == ABX_RUN ? 0 : keeper->overdrawn;
    if (keeper->guest.runtime)
        abx_expect_job(keeper, slot);
    bool has_rival = false; /* for the OOM killer, who must soon know which is the newest */
    for (const struct abx_slot *other = slot->next; other; other = other->next)
        has_rival |= !is_idle(other) && other->errand.action == ABX_RUN;
    abx_plan_patrol(keeper, (has_rival ? 1 : 20) * ABX_MILLISECOND);
}

/* Returns 0, or -1 with errno set. */
static int hand_over(struct abx_keeper *keeper, struct abx_job *job, struct abx_fds *fds)
{
    struct abx_fds passed = {0};
    for (size_t i = 1; i < fds->count; i++)
        abx_fds_add(&passed, fds->fd[i]);
    int others = abx_shares_task_count(keeper) ? abx_allow_for_other_tasks() : 0;
    ABX_TRY(others);
    struct abx_slot *slot = find_runner(keeper, job);
    if (!slot)
        return -1;

    /* Where a cgroup counts tasks, it should be the one to refuse, since it also keeps a tally. */
    bool counted = (keeper->guest.layers & SANDBOX_LAYER_CGROUP_PIDS) && !keeper->guest.runtime;
    job->max_tasks = task_limit(keeper) + (counted ? MAX_RUNNERS : 0);
    job->max_tasks += (uint64_t)others;
    begin_errand(keeper, slot, job);
    struct abx_job sent = *job;
    if (keeper->guest.runtime) /* which has another clock */
        sent.deadline = abx_now() < job->deadline ? ABX_NEVER : 0;
    slot->host.fd = fds->fd[0];
    if (abx_watch(keeper, &slot->host) < 0 ||
        abx_send(slot->runner.fd, &sent, sizeof sent, &passed, MSG_DONTWAIT) < 0) {
        int errnum = errno;
        abx_mute(keeper, &slot->host);
        abx_take_fd(&slot->host.fd);
        abx_remove_runner(keeper, slot);
        errno = errnum;
        return -1;
    }
    abx_take_fd(&fds->fd[0]);
    slot->busy = true;
    return 0;
}

static int start(struct abx_keeper *keeper, struct abx_job *job, struct abx_fds *fds,
                 sandbox_error *err)
{
    /* EPIPE: the guest had just killed that idle runner. */
    for (int tries = 0; tries <= MAX_IDLE_RUNNERS; tries++) {
        if (hand_over(keeper, job, fds) == 0)
            return 0;
        if (errno != EPIPE)
            break;
    }
    return abx_describe_errno(err, errno == EPIPE ? SANDBOX_ERR_LOST : 0, "start",
                              "start a job beside the %zu that this sandbox has",
                              keeper->slot_count);
}

static int admit_and_start(struct abx_keeper *keeper, struct abx_job *job, struct abx_fds *fds,
                           sandbox_error *err)
{
    bool command = job->action == ABX_RUN && !job->interpreter;
    bool accounted = command && (abx_has_log(keeper) || abx_has_tenant(keeper));
    if (job->interpreter)
        ABX_TRY(abx_admit_interpreter(keeper, err));
    if (accounted)
        ABX_TRY(abx_admit_command(keeper, job, err));
    if (command && keeper->guest.policy->isolation == SANDBOX_ISOLATION_WASM)
        abx_ring_steward(keeper, ABX_NEWS_MODULE);
    int status = start(keeper, job, fds, err);
    if (status < 0 && accounted)
        abx_retract_command(keeper, err);
    return status;
}

void abx_start_job(struct abx_keeper *keeper, struct abx_job *job, struct abx_fds *fds)
{
    sandbox_error error;
    if (admit_and_start(keeper, job, fds, &error) < 0)
        abx_send_failure(fds->fd[0], &error);
}

void abx_take_stock(struct abx_keeper *keeper, const struct abx_errand *errand)
{
    abx_read_counters(keeper);
    if (errand->action != ABX_RUN)
        return;
    if (keeper->guest.in_place)
        abx_glance_at_folder(keeper);
    if (abx_has_sentries(keeper))
        abx_hear_sentries(keeper);
    if (abx_has_tenant(keeper))
        abx_charge_cpu(keeper, NULL);
}

static void conclude(struct abx_keeper *keeper, struct abx_slot *slot)
{
    if (keeper->guest.runtime &&
        (slot->errand.action == ABX_RUN || slot->errand.report.errnum == ENOSPC))
        abx_consult_deputy(keeper, true);
    abx_take_stock(keeper, &slot->errand);
    if (slot->errand.asked.interpreter) /* whose CPU time can't be told from the others' any more */
        for (struct abx_slot *other = keeper->slots; other; other = other->next)
            other->errand.alone &= other == slot;
    if (abx_has_log(keeper) && slot->errand.asked.streams & 1U << SANDBOX_STDIN)
        abx_take_last_input(slot);
    abx_send_outcome(keeper, slot);
    abx_close_warily(&slot->errand.socket);
    abx_unwatch(keeper, &slot->host);
    keeper->counters_fresh = true;
    for (const struct abx_slot *other = keeper->slots; other; other = other->next)
        keeper->counters_fresh &= is_idle(other);
}

/* A killed job is over only when the keeper itself sees nothing of it left. */
void abx_try_to_conclude(struct abx_keeper *keeper, struct abx_slot *slot)
{
    if (!abx_has_errand(slot) || !slot->errand.reported)
        return;
    if (!slot->errand.verdict || abx_kill_branch(keeper, slot, false))
        conclude(keeper, slot);
}

void abx_condemn(struct abx_keeper *keeper, struct abx_slot *slot, uint32_t verdict)
{
    struct abx_order order = {.type = ABX_ORDER, .kind = ABX_KILL};
    if (slot->errand.verdict)
        return;
    slot->errand.verdict = verdict;
    slot->errand.condemned = abx_now();
    abx_send(slot->runner.fd, &order, sizeof order, NULL, MSG_DONTWAIT);
    abx_plan_patrol(keeper, (slot->errand.action == ABX_RUN ? 20 : 0) * ABX_MILLISECOND);
}

static void on_host(struct abx_keeper *keeper, struct abx_slot *slot)
{
    struct abx_order order;
    if (abx_expect(slot->host.fd, ABX_ORDER, &order, sizeof order, NULL, MSG_DONTWAIT) < 0) {
        if (errno == EAGAIN)
            return;
        abx_mute(keeper, &slot->host); /* the job was freed */
        order = (struct abx_order){.kind = ABX_KILL};
    }
    if (order.kind == ABX_KILL)
        abx_condemn(keeper, slot, order.reason ?: SANDBOX_REASON_CANCELLED);
    else if (order.kind == ABX_INPUT)
        slot->errand.asked.input = order.input;
    else if (order.kind < ABX_INPUT)
        abx_send(slot->runner.fd, &order, sizeof order, NULL, MSG_DONTWAIT);
    else if (slot->errand.asked.interpreter)
        abx_take_cell_order(keeper, slot, &order);
}

/* Each kind of report is welcome in one state only, so a runner can't flood the keeper. */
static bool accept_report(struct abx_slot *slot, const struct abx_report *report)
{
    struct abx_errand *errand = &slot->errand;
    bool awaited = slot->pid != 0 && abx_has_errand(slot) && !errand->reported;
    if (report->kind == ABX_BORN && slot->pid == 0 && report->pid > 1) {
        slot->pid = report->pid;
        return true;
    }
    if (report->kind == ABX_ENDED && awaited) {
        errand->report = *report;
        errand->reported = true;
        slot->busy = !report->idle;
    } else if (report->kind == ABX_IDLE && slot->busy && slot->pid != 0 && !awaited) {
        slot->busy = false;
    } else {
        return false;
    }
    slot->reaped_cpu = ABX_MAX(slot->reaped_cpu, ABX_MIN(report->reaped_cpu, INT64_C(1) << 50));
    return true;
}

/* init keeps a dead runner's channel open until it has killed what that runner left behind. */
void abx_lose_runner(struct abx_keeper *keeper, struct abx_slot *slot, int fork_errnum)
{
    if (slot->forked && slot->busy && !abx_survives_forked_runner(keeper, slot))
        return;
    if (abx_has_errand(slot) && abx_poll_one(keeper->guest.channel, POLLRDHUP, 0) != 0) {
        abx_mute(keeper, &slot->runner); /* init is dying: that is the news for the host */
        return;
    }
    if (abx_has_errand(slot)) {
        if (!slot->errand.reported)
            slot->errand.report = (struct abx_report){
                .status = SIGKILL,
                .errnum = fork_errnum,
                .stage = fork_errnum ? ABX_STAGE_FORK : 0,
            };
        conclude(keeper, slot);
    }
    keeper->counters_fresh = false;
    keeper->had_orphans = true;
    abx_remove_runner(keeper, slot);
}

static void on_runner(struct abx_keeper *keeper, struct abx_slot *slot)
{
    struct abx_report report;
    bool connecting = abx_has_errand(slot) && slot->errand.action == SANDBOX_ACTION_CONNECT &&
                      slot->errand.socket < 0;
    if (abx_take_report(slot->runner.fd, &report, connecting ? &slot->errand.socket : NULL) < 0) {
        if (errno == EBADMSG)
            abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "runner", "a runner sent a damaged message");
        else if (errno != EAGAIN)
            abx_lose_runner(keeper, slot, 0);
        return;
    }
    if (report.kind == ABX_BORN && slot->pid == 0 && report.errnum != 0) {
        abx_lose_runner(keeper, slot, report.errnum);
        return;
    }
    if (!accept_report(slot, &report)) {
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "runner", "a runner spoke out of turn");
        return;
    }
    abx_try_to_conclude(keeper, slot);

    size_t idle = 0;
    for (const struct abx_slot *other = keeper->slots; other; other = other->next)
        idle += is_idle(other);
    if (is_idle(slot) && !slot->forked && idle > MAX_IDLE_RUNNERS)
        abx_remove_runner(keeper, slot);
}
