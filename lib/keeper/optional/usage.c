/* The answer to sandbox_get_usage. */
#include "base/clock.h"
#include "keeper/memory.h"
#include "keeper/optional/calls.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

void abx_send_usage(struct abx_keeper *keeper, int host)
{
    const struct abx_guest *guest = &keeper->guest;
    ABX_AUTO_PROCESSES all = {0};
    if (abx_processes_read(&guest->view, &all) < 0)
        return;
    if (guest->runtime)
        abx_consult_deputy(keeper, false);
    abx_read_counters(keeper);
    if (guest->in_place)
        abx_glance_at_folder(keeper);
    uint64_t memory = guest->runtime ? keeper->nesting.memory
                      : abx_has_own_gauges(guest)
                          ? abx_cgroup_read(&guest->cgroup, ABX_GAUGE_MEMORY)
                          : abx_memory_used(guest, &all, keeper->in_open_files, 0);
    keeper->counters.peak_memory = ABX_MAX(keeper->counters.peak_memory, memory);
    struct abx_usage answer = {
        .type = ABX_USAGE,
        .usage = {.age = abx_to_seconds(abx_now() - keeper->born),
                  .cpu_time = abx_to_seconds((int64_t)abx_cpu_used(keeper, &all)),
                  .memory = memory,
                  .peak_memory = keeper->counters.peak_memory,
                  .scratch =
                      (guest->runtime && !guest->policy->cow_count ? 0 : abx_scratch_used(guest)) +
                      keeper->nesting.scratch,
                  .pids = abx_guest_tasks(abx_commands_in(keeper, &all))},
    };
    abx_send(host, &answer, sizeof answer, NULL, MSG_DONTWAIT);
}
