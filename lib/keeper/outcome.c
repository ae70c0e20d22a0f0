/* What the keeper tells the host: a runner's report, corrected by what it measured from outside. */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cgroup/optional/tenant.h"
#include "keeper/optional/calls.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

void abx_read_counters(struct abx_keeper *keeper)
{
    const struct abx_cgroup *cgroup = &keeper->guest.cgroup;
    struct abx_counters *counters = &keeper->counters;
    counters->cpu = abx_cgroup_read(cgroup, ABX_GAUGE_CPU);
    counters->refused_forks = abx_cgroup_read(cgroup, ABX_GAUGE_REFUSED_FORKS);
    if (abx_tenant_caps(keeper, ABX_TERM_PIDS))
        counters->tenant_refused_forks = abx_tenant_refused_forks(&keeper->tenancy.home);
    if (abx_has_own_gauges(&keeper->guest)) { /* else the patrol or the deputy keeps these two */
        counters->peak_memory = abx_cgroup_read(cgroup, ABX_GAUGE_PEAK_MEMORY);
        counters->oom_kills = abx_cgroup_read(cgroup, ABX_GAUGE_OOM_KILLS);
    }
}

static uint64_t limits_hit(const struct abx_keeper *keeper, const struct abx_errand *errand)
{
    const struct abx_counters *now = &keeper->counters;
    uint64_t limit = keeper->guest.limits->memory;
    uint64_t hit = errand->limits_hit | abx_scratch_limits_hit(&keeper->guest);
    /* The kernel also counts kills made because the tenant or the whole machine was short. */
    bool killed = now->oom_kills > errand->before.oom_kills;
    if (killed && now->peak_memory >= limit - limit / 10)
        hit |= SANDBOX_LIMIT_MEMORY;
    else if (killed && abx_tenant_caps(keeper, ABX_TERM_MEMORY))
        hit |= SANDBOX_LIMIT_TENANT_MEMORY;
    if (now->refused_forks > errand->before.refused_forks)
        hit |= !abx_tenant_caps(keeper, ABX_TERM_PIDS) || abx_cgroup_was_full(&keeper->guest.cgroup)
                   ? SANDBOX_LIMIT_PIDS
                   : SANDBOX_LIMIT_TENANT_PIDS;
    if (now->tenant_refused_forks > errand->before.tenant_refused_forks)
        hit |= SANDBOX_LIMIT_TENANT_PIDS;
    return hit;
}

/* What of the cgroup's CPU time `now` is this errand's, or 0 if that can't be told. */
static int64_t cpu_by_cgroup(const struct abx_keeper *keeper, const struct abx_slot *slot,
                             uint64_t now)
{
    const struct abx_errand *errand = &slot->errand;
    if (!errand->alone || now <= errand->before.cpu)
        return 0;
    uint64_t others = keeper->had_interpreter ? abx_cpu_of_interpreters(keeper, slot) : 0;
    others = ABX_MAX(others, errand->interpreters_cpu);
    return ABX_MAX((int64_t)(now - errand->before.cpu - (others - errand->interpreters_cpu)), 0);
}

/*
 * The cgroup's figure also covers children that nobody waited for. But around a runtime it covers
 * that too, while the clocks inside run on when the sandbox is throttled: both are then too high.
 */
int64_t abx_correct_cpu(const struct abx_keeper *keeper, const struct abx_slot *slot, int64_t seen,
                        uint64_t by_cgroup)
{
    int64_t whole = cpu_by_cgroup(keeper, slot, by_cgroup);
    return keeper->guest.runtime && whole > 0 ? ABX_MIN(seen, whole) : ABX_MAX(seen, whole);
}

void abx_measure(const struct abx_keeper *keeper, const struct abx_slot *slot,
                 struct abx_outcome *outcome)
{
    const struct abx_errand *errand = &slot->errand;
    const struct abx_counters *now = &keeper->counters;
    outcome->refusals = errand->refusals;
    outcome->wall_time = abx_now() - errand->started;
    outcome->limits_hit = limits_hit(keeper, errand);
    outcome->cpu_time = abx_correct_cpu(
        keeper, slot, ABX_MAX(errand->cpu_seen, slot->reaped_cpu - errand->cpu_before), now->cpu);

    outcome->peak_memory_exact = abx_has_own_gauges(&keeper->guest) && errand->alone &&
                                 now->peak_memory > errand->before.peak_memory;
    outcome->peak_memory =
        outcome->peak_memory_exact ? now->peak_memory : errand->report.peak_memory;
}

static void judge(const struct abx_errand *errand, struct abx_outcome *outcome)
{
    const struct abx_report *report = &errand->report;
    int status = errand->reported || !errand->verdict ? report->status : SIGKILL;
    outcome->exit_status = WEXITSTATUS(status);
    outcome->signal = WIFEXITED(status) || report->stage ? 0 : WTERMSIG(status);
    outcome->errnum = report->errnum;
    outcome->stage = report->stage;

    if (errand->verdict)
        outcome->reason = errand->verdict;
    else if (report->stage && abx_now() >= errand->deadline)
        outcome->reason = SANDBOX_REASON_TIMEOUT;
    else if (report->stage)
        outcome->reason = SANDBOX_REASON_EXEC_FAILED;
    else if (outcome->signal == SIGKILL && (outcome->limits_hit & SANDBOX_LIMIT_MEMORY))
        outcome->reason = SANDBOX_REASON_MEMORY;
    else
        outcome->reason = outcome->signal ? SANDBOX_REASON_SIGNALED : SANDBOX_REASON_EXITED;
}

void abx_send_outcome(struct abx_keeper *keeper, struct abx_slot *slot)
{
    const struct abx_errand *errand = &slot->errand;
    struct abx_outcome outcome = {
        .type = ABX_OUTCOME,
        .written = {errand->report.written[0], errand->report.written[1]},
        .refused = errand->report.refused,
    };
    struct abx_fds socket = {0};
    for (size_t i = 0; i < ABX_COUNT(outcome.written); i++)
        outcome.written[i] -= ABX_MIN(outcome.written[i], errand->accounted_for[i]);
    abx_fds_add(&socket, errand->socket);
    abx_measure(keeper, slot, &outcome);
    judge(errand, &outcome);
    if (abx_has_log(keeper))
        abx_record_exec(keeper, errand, &outcome);
    abx_send(slot->host.fd, &outcome, sizeof outcome, &socket, MSG_DONTWAIT);
}

void abx_send_failure(int host, const sandbox_error *error)
{
    struct abx_outcome outcome = {.type = ABX_OUTCOME, .error = *error};
    abx_send(host, &outcome, sizeof outcome, NULL, MSG_DONTWAIT);
}

uint64_t abx_guest_tasks(const struct abx_processes *all)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < all->count; i++)
        tasks += all->list[i].pid != all->list[i].branch ? all->list[i].threads : 0;
    return tasks;
}

uint64_t abx_cpu_used(const struct abx_keeper *keeper, const struct abx_processes *all)
{
    int64_t seen = 0;
    int64_t reported = 0;
    if (abx_cgroup_has(&keeper->guest.cgroup, ABX_GAUGE_CPU))
        return abx_cgroup_read(&keeper->guest.cgroup, ABX_GAUGE_CPU);
    for (size_t i = 0; all && i < all->count; i++)
        seen += all->list[i].cpu + all->list[i].reaped_cpu;
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next)
        reported += slot->reaped_cpu;
    return ABX_MAX(keeper->counters.cpu, (uint64_t)(keeper->retired_cpu + ABX_MAX(seen, reported)));
}
