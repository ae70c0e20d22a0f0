/* Looking and killing for the keeper, and holding the guest to its memory. */
#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "gauge/tmpfs.h"
#include "gauge/victims.h"
#include "inner/inner.h"

#define LONGEST_HUNT (200 * ABX_MILLISECOND)
/* A victim's memory comes back a little after its death, and nobody else should die of it. */
#define RESPITE (300 * ABX_MILLISECOND)

static struct {
    const struct abx_limits *limits;
    struct abx_view view;
    int windows[ABX_WINDOWS];
    int meminfo, vmstat;
    int ranked_for;
    uint64_t kills;
    int64_t respite;
} office;

int abx_open_gauges(void)
{
    office.vmstat = open("/proc/vmstat", O_RDONLY | O_CLOEXEC); /* gVisor has none */
    return office.meminfo = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
}

void abx_take_office(const struct abx_regime *regime, const struct abx_tree *tree)
{
    office.limits = regime->limits;
    office.view = regime->broker.view;
    office.windows[ABX_WINDOW_SCRATCH] = tree->windows.fd[ABX_WINDOW_SCRATCH];
    office.windows[ABX_WINDOW_TMP] = tree->windows.fd[ABX_WINDOW_TMP];
}

/*
 * Nothing is reaped meanwhile. So a process that forks to get away leaves a corpse, and two looks
 * that find the same number, all dead, have missed none.
 */
static uint32_t hunt(int runner)
{
    const struct abx_view *view = &office.view;
    size_t last = SIZE_MAX;
    if (view->marks)
        abx_thin_out_marked(view, runner);
    for (int64_t deadline = abx_after(LONGEST_HUNT);;) {
        ABX_AUTO_PROCESSES all = {0};
        uint32_t alive = abx_processes_read(view, &all) < 0;
        size_t found = 0;
        for (size_t i = 0; i < all.count; i++) {
            if (!abx_descends_from(&all.list[i], runner))
                continue;
            found++;
            alive += (uint32_t)abx_process_stamp_out(view, &all.list[i]);
        }
        if (alive == 0 && found == last)
            return 0;
        if (abx_now() >= deadline && last != SIZE_MAX)
            return ABX_MAX(alive, 1);
        last = found;
        abx_poll(NULL, 0, abx_after(alive > 0 ? ABX_MILLISECOND : 0));
    }
}

/* gVisor counts files in memory among the anonymous pages. */
static uint64_t memory_used(void)
{
    char text[2048];
    abx_read_text(office.meminfo, text, sizeof text);
    uint64_t files = office.view.marks ? 0 : abx_number_after(text, "Shmem:");
    return (abx_number_after(text, "AnonPages:") + files) * 1024;
}

static uint64_t kills_by_kernel(void)
{
    char text[8192];
    return office.vmstat >= 0 && abx_read_text(office.vmstat, text, sizeof text) == 0
               ? abx_number_after(text, "oom_kill ")
               : 0;
}

static void guard_memory(struct abx_processes *all, uint64_t used, int newest)
{
    uint64_t limit = office.limits->memory;
    if (!office.view.marks && office.ranked_for != newest &&
        abx_rank_victims(&office.view, abx_runner_oom_points(office.limits), all, newest))
        office.ranked_for = newest;
    if (used <= limit || abx_now() < office.respite)
        return;
    /* One whose first thread has exited shows no memory, and is taken to have all of it. */
    for (size_t i = 0; i < all->count; i++)
        all->list[i].weight = all->list[i].resident ?: all->list[i].threads > 1 ? used : 0;
    office.kills += abx_shed_memory(&office.view, all, newest, used - limit);
    office.respite = abx_after(RESPITE);
}

/* Past the last place, a branch's tasks still count. */
static void count_in(struct abx_census *census, const struct abx_process *process)
{
    uint32_t at = 0;
    while (at < census->branch_count && census->branches[at].runner != process->branch)
        at++;
    if (at == census->branch_count && at < ABX_MAX_BRANCHES)
        census->branches[census->branch_count++] = (struct abx_branch){process->branch};
    struct abx_branch *branch = &census->branches[ABX_MIN(at, ABX_MAX_BRANCHES - 1)];
    bool guest = process->pid != process->branch;
    branch->tasks += guest ? (uint32_t)process->threads : 0;
    if (at < ABX_MAX_BRANCHES)
        branch->cpu += process->reaped_cpu + (guest ? process->cpu : 0);
}

void abx_answer_inquiry(int channel, const struct abx_inquiry *inquiry)
{
    static struct abx_census census;
    ABX_AUTO_PROCESSES all = {0};
    census.type = ABX_CENSUS;
    census.number = inquiry->number;
    census.branch_count = 0;
    census.survivors = inquiry->doomed > 1 ? hunt(inquiry->doomed) : 0;
    if (inquiry->doomed > 1 && inquiry->runner_too)
        kill(inquiry->doomed, SIGKILL);

    census.memory = memory_used();
    if (!inquiry->brief || census.memory > office.limits->memory)
        abx_processes_read(&office.view, &all);
    guard_memory(&all, census.memory, inquiry->newest);
    for (size_t i = 0; i < all.count; i++)
        count_in(&census, &all.list[i]);
    census.scratch = abx_tmpfs_used(office.windows, office.limits);
    census.limits_hit = abx_tmpfs_limits_hit(office.windows, office.limits);
    census.oom_kills = office.kills + kills_by_kernel();
    abx_send(channel, &census, abx_census_length(&census), NULL, 0);
}
