/* The limits that no cgroup, rlimit or tmpfs holds: the keeper measures, and kills when one is
 * passed. */
#include "base/clock.h"
#include "gauge/victims.h"
#include "init/blueprint.h"
#include "keeper/memory.h"
#include "keeper/optional/calls.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

static bool has_watchdog(const struct abx_keeper *keeper)
{
    return keeper->guest.layers & SANDBOX_LAYER_WATCHDOG;
}

const struct abx_slot *abx_newest_command(const struct abx_keeper *keeper)
{
    const struct abx_slot *slot = keeper->slots;
    while (slot && !(slot->busy && slot->errand.action == ABX_RUN))
        slot = slot->next;
    return slot;
}

static void count_open_files(struct abx_keeper *keeper, struct abx_processes *all)
{
    int64_t began = abx_now();
    int64_t deadline = ABX_MIN(abx_earliest_deadline(keeper), began + ABX_LONGEST_COUNT);
    keeper->in_open_files = abx_in_open_files(&keeper->guest, all, "/memfd:", deadline);
    keeper->next_file_count = abx_after(ABX_COUNT_ROUND + (abx_now() - began) * 4);
}

uint64_t abx_weigh_guest(struct abx_keeper *keeper, struct abx_processes *all, uint64_t limit)
{
    uint64_t used = abx_memory_used(&keeper->guest, all, keeper->in_open_files, limit);
    if (used <= limit && abx_now() < keeper->next_file_count)
        return used;
    count_open_files(keeper, all); /* nobody dies by an old figure */
    return abx_memory_used(&keeper->guest, all, keeper->in_open_files, limit);
}

static void watch_memory(struct abx_keeper *keeper, struct abx_processes *all)
{
    uint64_t limit = keeper->guest.whole.memory;
    uint64_t used = abx_weigh_guest(keeper, all, limit);
    keeper->counters.peak_memory = ABX_MAX(keeper->counters.peak_memory, used);
    if (used <= limit)
        return;
    const struct abx_slot *newest = abx_newest_command(keeper);
    uint64_t kills =
        abx_shed_memory(&keeper->guest.view, all, newest ? newest->pid : 0, used - limit);
    keeper->counters.oom_kills += kills;
    if (kills == 0 && abx_guest_tasks(all) == 0)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "memory",
                        "files and shared memory alone passed the memory limit; raise memory");
}

static void rank_victims(struct abx_keeper *keeper, const struct abx_processes *all)
{
    const struct abx_slot *newest = abx_newest_command(keeper);
    const struct abx_guest *guest = &keeper->guest;
    int score = guest->init_oom_score + abx_runner_oom_points(guest->limits);
    keeper->ranked = has_watchdog(keeper) || !newest ||
                     abx_rank_victims(&guest->view, score, all, newest->pid ?: -1) ||
                     abx_now() - newest->errand.started > ABX_SECOND;
}

static uint64_t watch_tasks(struct abx_keeper *keeper, const struct abx_processes *all)
{
    uint64_t tasks = abx_guest_tasks(all);
    if ((keeper->guest.layers & SANDBOX_LAYER_CGROUP_PIDS) || tasks < keeper->guest.limits->pids)
        return 0;
    if (abx_shares_task_count(keeper))
        abx_hold_tasks(keeper, tasks);
    return SANDBOX_LIMIT_PIDS;
}

bool abx_watchdog_needs_census(const struct abx_keeper *keeper)
{
    if (keeper->guest.runtime)
        return has_watchdog(keeper);
    return has_watchdog(keeper) || !keeper->ranked || keeper->guest.in_place ||
           !(keeper->guest.layers & SANDBOX_LAYER_CGROUP_PIDS);
}

/* In a container even root can look into a process only as its user. */
uint64_t abx_watchdog_round(struct abx_keeper *keeper, struct abx_processes *all)
{
    bool in_place = keeper->guest.in_place;
    if (in_place)
        abx_look_as(&keeper->guest.ids);
    if (has_watchdog(keeper))
        watch_memory(keeper, all);
    if (in_place && abx_now() >= keeper->next_survey)
        abx_watch_folder(keeper, all);
    if (!keeper->ranked)
        rank_victims(keeper, all);
    if (in_place)
        abx_look_as(NULL);
    return abx_scratch_limits_hit(&keeper->guest) | watch_tasks(keeper, all);
}
