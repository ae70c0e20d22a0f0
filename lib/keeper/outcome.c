/* What the keeper tells the host: a runner's report, corrected by what it measured from outside. */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "keeper/memory.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

void abx_read_counters(struct abx_keeper *keeper)
{
    const struct abx_cgroup *cgroup = &keeper->guest.cgroup;
    struct abx_counters *counters = &keeper->counters;
    counters->cpu = abx_cgroup_read(cgroup, ABX_GAUGE_CPU);
    counters->refused_forks = abx_cgroup_read(cgroup, ABX_GAUGE_REFUSED_FORKS);
    if (keeper->guest.layers & SANDBOX_LAYER_CGROUP_MEMORY) { /* else the patrol keeps these two */
        counters->peak_memory = abx_cgroup_read(cgroup, ABX_GAUGE_PEAK_MEMORY);
        counters->oom_kills = abx_cgroup_read(cgroup, ABX_GAUGE_OOM_KILLS);
    }
}

static uint64_t limits_hit(const struct abx_keeper *keeper, const struct abx_errand *errand)
{
    const struct abx_counters *now = &keeper->counters;
    uint64_t limit = keeper->guest.limits->memory;
    uint64_t hit = errand->limits_hit | abx_scratch_limits_hit(&keeper->guest);
    /* The kernel also counts kills made because the whole machine was short of memory. */
    if (now->oom_kills > errand->before.oom_kills && now->peak_memory >= limit - limit / 10)
        hit |= SANDBOX_LIMIT_MEMORY;
    if (now->refused_forks > errand->before.refused_forks)
        hit |= SANDBOX_LIMIT_PIDS;
    return hit;
}

static void measure(const struct abx_keeper *keeper, const struct abx_slot *slot,
                    struct abx_outcome *outcome)
{
    const struct abx_errand *errand = &slot->errand;
    const struct abx_counters *now = &keeper->counters;
    outcome->wall_time = abx_now() - errand->started;
    outcome->limits_hit = limits_hit(keeper, errand);
    outcome->cpu_time = ABX_MAX(errand->cpu_seen, slot->reaped_cpu - errand->cpu_before);
    if (errand->alone && now->cpu > errand->before.cpu)
        outcome->cpu_time = ABX_MAX(outcome->cpu_time, (int64_t)(now->cpu - errand->before.cpu));

    outcome->peak_memory_exact = (keeper->guest.layers & SANDBOX_LAYER_CGROUP_MEMORY) &&
                                 errand->alone && now->peak_memory > errand->before.peak_memory;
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
        outcome->reason = SANDBOX_TIMEOUT;
    else if (report->stage)
        outcome->reason = SANDBOX_EXEC_FAILED;
    else if (outcome->signal == SIGKILL && (outcome->limits_hit & SANDBOX_LIMIT_MEMORY))
        outcome->reason = SANDBOX_MEMORY;
    else
        outcome->reason = outcome->signal ? SANDBOX_SIGNALED : SANDBOX_EXITED;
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
    abx_fds_add(&socket, errand->socket);
    measure(keeper, slot, &outcome);
    judge(errand, &outcome);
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

static uint64_t cpu_used(const struct abx_keeper *keeper, const struct abx_processes *all)
{
    if (abx_cgroup_has(&keeper->guest.cgroup, ABX_GAUGE_CPU))
        return keeper->counters.cpu;
    int64_t total = keeper->retired_cpu;
    for (size_t i = 0; i < all->count; i++)
        total += all->list[i].cpu + all->list[i].reaped_cpu;
    return (uint64_t)total;
}

void abx_send_usage(struct abx_keeper *keeper, int host)
{
    const struct abx_guest *guest = &keeper->guest;
    ABX_AUTO_PROCESSES all = {0};
    if (abx_processes_read(&guest->view, &all) < 0)
        return;
    abx_read_counters(keeper);
    abx_glance_at_folder(keeper);
    uint64_t memory = guest->layers & SANDBOX_LAYER_CGROUP_MEMORY
                          ? abx_cgroup_read(&guest->cgroup, ABX_GAUGE_MEMORY)
                          : abx_memory_used(guest, &all, keeper->in_open_files, 0);
    keeper->counters.peak_memory = ABX_MAX(keeper->counters.peak_memory, memory);
    struct abx_usage answer = {
        .type = ABX_USAGE,
        .usage = {.age = abx_to_seconds(abx_now() - keeper->born),
                  .cpu_time = abx_to_seconds((int64_t)cpu_used(keeper, &all)),
                  .memory = memory,
                  .peak_memory = keeper->counters.peak_memory,
                  .scratch = abx_scratch_used(guest),
                  .tasks = abx_guest_tasks(&all)},
    };
    abx_send(host, &answer, sizeof answer, NULL, MSG_DONTWAIT);
}
