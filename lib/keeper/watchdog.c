/* The limits that no cgroup, rlimit or tmpfs holds: the keeper measures, and kills when one is
 * passed. */
#include "base/clock.h"
#include "base/file.h"
#include "keeper/memory.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

#define FILE_COUNT_ROUND (100 * ABX_MILLISECOND)
#define LONGEST_COUNT (250 * ABX_MILLISECOND)
#define LONGEST_SURVEY (2 * ABX_SECOND)
#define GLANCE (2 * ABX_MILLISECOND)

enum {
    MOST_UNFINISHED = 3
};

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
    int64_t deadline = ABX_MIN(abx_earliest_deadline(keeper), began + LONGEST_COUNT);
    keeper->in_open_files = abx_in_open_files(&keeper->guest, all, "/memfd:", deadline);
    keeper->next_file_count = abx_after(FILE_COUNT_ROUND + (abx_now() - began) * 4);
}

/* In a machine room no process is a mere helper. Returns what init, the bridge, has queued. */
static uint64_t count_in_room(const struct abx_guest *guest, struct abx_processes *all)
{
    char text[2048];
    for (size_t i = 0; i < all->count; i++)
        all->list[i].branch = -1;
    abx_read_text_at(guest->view.proc, "1/status", text, sizeof text);
    return abx_number_after(text, "RssAnon:") * 1024;
}

static void watch_memory(struct abx_keeper *keeper, struct abx_processes *all)
{
    const struct abx_guest *guest = &keeper->guest;
    uint64_t limit = guest->whole.memory;
    if (guest->runtime)
        limit -= ABX_MIN(limit, count_in_room(guest, all));
    uint64_t used = abx_memory_used(guest, all, keeper->in_open_files, limit);
    if (used > limit || abx_now() >= keeper->next_file_count) { /* nobody dies by an old figure */
        count_open_files(keeper, all);
        used = abx_memory_used(guest, all, keeper->in_open_files, limit);
    }
    if (!guest->runtime)
        keeper->counters.peak_memory = ABX_MAX(keeper->counters.peak_memory, used);
    if (used <= limit)
        return;
    if (guest->runtime) { /* whose deputy should have acted long before */
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "memory",
                        "the sandbox's kernel went far past the memory limit; raise memory");
        return;
    }

    const struct abx_slot *newest = abx_newest_command(keeper);
    uint64_t kills = abx_shed_memory(guest, all, newest ? newest->pid : 0, used - limit);
    keeper->counters.oom_kills += kills;
    if (kills == 0 && abx_guest_tasks(all) == 0)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "memory",
                        "files and shared memory alone passed the memory limit; raise memory");
}

static void rank_victims(struct abx_keeper *keeper, const struct abx_processes *all)
{
    const struct abx_slot *newest = abx_newest_command(keeper);
    keeper->ranked = has_watchdog(keeper) || !newest ||
                     abx_rank_victims(&keeper->guest, all, newest->pid ?: -1) ||
                     abx_now() - newest->errand.started > ABX_SECOND;
}

static void kill_newest(const struct abx_keeper *keeper)
{
    const struct abx_slot *newest = abx_newest_command(keeper);
    struct abx_order order = {.type = ABX_ORDER, .kind = ABX_KILL};
    if (!newest)
        return;
    abx_send(newest->runner.fd, &order, sizeof order, NULL,
             MSG_DONTWAIT); /* which stops its setsid too */
    abx_kill_descendants(&keeper->guest.view, newest->pid);
}

static void watch_folder(struct abx_keeper *keeper, struct abx_processes *all)
{
    struct abx_guest *guest = &keeper->guest;
    int64_t began = abx_now();
    int64_t deadline = ABX_MIN(abx_earliest_deadline(keeper), began + LONGEST_SURVEY);
    keeper->in_nameless_files =
        abx_in_open_files(guest, all, guest->policy->text + guest->policy->private_folder,
                          ABX_MIN(deadline, began + LONGEST_COUNT));
    if (abx_scratch_survey(guest, keeper->in_nameless_files, deadline))
        kill_newest(keeper);
    keeper->next_survey = abx_after(FILE_COUNT_ROUND + (abx_now() - began) * 4);
    keeper->unfinished_surveys =
        abx_now() - began >= LONGEST_SURVEY ? keeper->unfinished_surveys + 1 : 0;
    if (abx_scratch_is_out_of_hand(guest) || keeper->unfinished_surveys == MOST_UNFINISHED)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "scratch_size",
                        "files went far past scratch_size, or are too many or too deep to measure");
}

/* So that a result or a usage is up to date, where the folder is small. */
void abx_glance_at_folder(struct abx_keeper *keeper)
{
    if (!keeper->guest.in_place)
        return;
    abx_look_as(&keeper->guest.ids);
    abx_scratch_survey(&keeper->guest, keeper->in_nameless_files, abx_after(GLANCE));
    abx_look_as(NULL);
}

static uint64_t watch_tasks(struct abx_keeper *keeper, const struct abx_processes *all)
{
    uint64_t tasks = abx_guest_tasks(all);
    if ((keeper->guest.layers & SANDBOX_LAYER_CGROUP_PIDS) || tasks < keeper->guest.limits->pids)
        return 0;
    if (tasks > keeper->guest.limits->pids && abx_shares_task_count(keeper))
        kill_newest(keeper);
    /* The kernel holds user 0 to no RLIMIT_NPROC, even without a capability. */
    if (tasks > keeper->guest.limits->pids + ABX_SPARE_TASKS && abx_shares_task_count(keeper))
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "pids",
                        "processes and threads went far past the limit; raise pids");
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
    if (keeper->guest.runtime) {
        keeper->ranked = true;
        abx_prompt_deputy(keeper);
        return abx_scratch_limits_hit(&keeper->guest);
    }
    if (in_place && abx_now() >= keeper->next_survey)
        watch_folder(keeper, all);
    if (!keeper->ranked)
        rank_victims(keeper, all);
    if (in_place)
        abx_look_as(NULL);
    return abx_scratch_limits_hit(&keeper->guest) | watch_tasks(keeper, all);
}
