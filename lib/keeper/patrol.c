/* The keeper's rounds, made only while something runs: deadlines, kills, and the watchdog. */
#include "base/clock.h"
#include "keeper/optional/calls.h"
#include "keeper/state.h"

#define ROUND (20 * ABX_MILLISECOND)
#define SLOW_ROUND (250 * ABX_MILLISECOND)

/* How long a new job is watched closely, for a full scratch folder that it then cleans up. */
#define YOUTH (120 * ABX_SECOND)

/* A condemned job's runner has this long to report, and the job this long to be gone at one CPU. */
#define RUNNER_GRACE (1 * ABX_SECOND)
#define LAST_GRACE (5 * ABX_SECOND)

void abx_plan_patrol(struct abx_keeper *keeper, int64_t delay)
{
    keeper->next_patrol = ABX_MIN(keeper->next_patrol, abx_after(delay));
}

/* Whether this round has to look at every process. */
static bool needs_census(const struct abx_keeper *keeper)
{
    bool needed = abx_watchdog_needs_census(keeper) ||
                  (abx_has_tenant(keeper) && !abx_cgroup_has(&keeper->guest.cgroup, ABX_GAUGE_CPU));
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next)
        needed |=
            abx_has_errand(slot) && slot->errand.cpu_limit != ABX_NEVER && !keeper->guest.runtime;
    return needed;
}

int64_t abx_earliest_deadline(const struct abx_keeper *keeper)
{
    int64_t earliest = keeper->next_patrol;
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next)
        if (abx_has_errand(slot) && !slot->errand.verdict)
            earliest = ABX_MIN(earliest, slot->errand.deadline);
    return earliest;
}

int64_t abx_cpu_beneath(const struct abx_slot *slot, const struct abx_processes *all)
{
    int64_t used = 0;
    for (size_t i = 0; i < all->count; i++)
        if (slot->pid != 0 && all->list[i].branch == slot->pid)
            used +=
                all->list[i].reaped_cpu + (all->list[i].pid == slot->pid ? 0 : all->list[i].cpu);
    return used;
}

static void watch_cpu(struct abx_keeper *keeper, struct abx_slot *slot,
                      const struct abx_processes *all)
{
    struct abx_errand *errand = &slot->errand;
    int64_t used = abx_correct_cpu(keeper, slot, abx_cpu_beneath(slot, all) - errand->cpu_before,
                                   abx_cgroup_read(&keeper->guest.cgroup, ABX_GAUGE_CPU));
    errand->cpu_seen = ABX_MAX(errand->cpu_seen, used);
    if (used >= errand->cpu_limit)
        abx_condemn(keeper, slot, SANDBOX_REASON_CPU_TIME);
}

/* A runner's number is only what it said, and in the host's /proc could be anyone's. */
static void kill_runner(const struct abx_view *view, int number)
{
    ABX_AUTO_PROCESSES all = {0};
    abx_processes_read(view, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.list[i].pid == number)
            abx_process_kill(view, &all.list[i]);
}

bool abx_kill_branch(struct abx_keeper *keeper, struct abx_slot *slot, bool runner_too)
{
    if (keeper->guest.runtime)
        return abx_have_deputy_kill(keeper, slot, runner_too);
    bool gone = abx_kill_descendants(&keeper->guest.view, slot->pid) == 0;
    if (runner_too)
        kill_runner(&keeper->guest.view, slot->pid);
    slot->killed |= runner_too;
    return gone;
}

int64_t abx_last_grace(const struct abx_keeper *keeper)
{
    uint64_t slowness = ABX_MAX(1000 / keeper->guest.limits->millicpus, 1);
    if (keeper->guest.runtime)
        slowness *= abx_level_of(&keeper->guest) == SANDBOX_ISOLATION_EMULATED ? 10 : 3;
    return LAST_GRACE * (int64_t)ABX_MIN(slowness, 10);
}

/* The guest can stop or starve a runner, so a kill never depends on one. */
static void enforce_verdict(struct abx_keeper *keeper, struct abx_slot *slot)
{
    int64_t waited = abx_now() - slot->errand.condemned;
    if (waited >= abx_last_grace(keeper))
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "kill",
                        "a command wouldn't die, so the whole sandbox was killed");
    if (slot->pid == 0 && waited >= RUNNER_GRACE) { /* one that is born later finds no channel */
        abx_lose_runner(keeper, slot, 0);
        return;
    }
    bool runner_too = slot->pid != 0 && (waited >= RUNNER_GRACE || slot->errand.action != ABX_RUN);
    abx_kill_branch(keeper, slot, runner_too);
    abx_try_to_conclude(keeper, slot);
}

static void visit_errand(struct abx_keeper *keeper, struct abx_slot *slot,
                         const struct abx_processes *all, uint64_t limits_hit)
{
    slot->errand.limits_hit |= limits_hit;
    if (slot->errand.verdict)
        enforce_verdict(keeper, slot);
    else if (abx_now() >= slot->errand.deadline)
        abx_condemn(keeper, slot, SANDBOX_REASON_TIMEOUT);
    else if (slot->errand.cpu_limit != ABX_NEVER)
        watch_cpu(keeper, slot, all);
}

static int64_t time_to_next_round(const struct abx_keeper *keeper)
{
    int64_t delay = ABX_NEVER;
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next) {
        const struct abx_errand *errand = &slot->errand;
        bool young = abx_now() - errand->started < YOUTH && !abx_is_between_cells(slot);
        if (abx_has_errand(slot) && (errand->verdict || young))
            delay = ROUND;
        else if (!abx_has_errand(slot) && !slot->busy)
            continue;
        delay = ABX_MIN(delay, SLOW_ROUND);
    }
    if (delay == ABX_NEVER || !(needs_census(keeper) || keeper->guest.runtime))
        return delay;
    return keeper->ranked ? ROUND : ABX_MILLISECOND;
}

/* Not when memory is short: while one victim's is still being freed, the next to ask is killed too.
 */
static void ask_for_balance(struct abx_keeper *keeper)
{
    const struct abx_guest *guest = &keeper->guest;
    if (guest->runtime || abx_now() < keeper->next_balance)
        return;
    if (keeper->next_balance != 0 &&
        abx_cgroup_read(&guest->cgroup, ABX_GAUGE_MEMORY) < guest->limits->memory / 4 * 3)
        abx_send_note(guest->channel, ABX_BALANCE, NULL, MSG_DONTWAIT);
    keeper->next_balance = abx_after(SLOW_ROUND);
}

void abx_patrol(struct abx_keeper *keeper)
{
    const struct abx_guest *guest = &keeper->guest;
    ABX_AUTO_PROCESSES all = {0};
    int64_t began = abx_now();
    keeper->next_patrol = ABX_NEVER;
    if (needs_census(keeper) && abx_processes_read(&guest->view, &all) < 0) {
        abx_end_sandbox(keeper, SANDBOX_ERR_CAPACITY, "watchdog",
                        "the host ran too short to watch the sandbox, so it was killed");
        return;
    }
    uint64_t hit = guest->runtime ? abx_watch_room(keeper, &all) : abx_watchdog_round(keeper, &all);
    for (struct abx_slot *slot = keeper->slots, *next = NULL; slot; slot = next) {
        next = slot->next;
        if (abx_has_errand(slot))
            visit_errand(keeper, slot, abx_commands_in(keeper, &all), hit);
    }

    if (abx_has_tenant(keeper))
        abx_enforce_cpu_budget(keeper, &all);
    if (abx_has_log(keeper) && abx_log_flush(&keeper->chronicle.log, 0) < 0)
        abx_plan_patrol(keeper, errno == EAGAIN ? ROUND : SLOW_ROUND);
    abx_request_forks(keeper);
    ask_for_balance(keeper);
    /* A costly round earns a longer pause, within bounds, so a guest can't make the keeper spin. */
    int64_t rest = ABX_MIN((abx_now() - began) * 4, SLOW_ROUND);
    int64_t delay = time_to_next_round(keeper);
    abx_plan_patrol(keeper, ABX_MAX(delay, rest));
}
