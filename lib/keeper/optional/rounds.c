/* The watchdog's work at the other levels: in a machine room, and at the landlock level. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "keeper/memory.h"
#include "keeper/optional/calls.h"
#include "keeper/optional/survey.h"
#include "keeper/scratch.h"
#include "keeper/state.h"

#define SPARE_TASKS 1024
#define LONGEST_SURVEY (2 * ABX_SECOND)
#define GLANCE (2 * ABX_MILLISECOND)

enum {
    MOST_UNFINISHED = 3
};

/* In a machine room no process is a mere helper. Returns what init, the bridge, has queued. */
static uint64_t count_in_room(const struct abx_guest *guest, struct abx_processes *all)
{
    char text[2048];
    for (size_t i = 0; i < all->count; i++)
        all->list[i].branch = -1;
    abx_read_text_at(guest->view.proc, "1/status", text, sizeof text);
    return abx_number_after(text, "RssAnon:") * 1024;
}

uint64_t abx_watch_room(struct abx_keeper *keeper, struct abx_processes *all)
{
    const struct abx_guest *guest = &keeper->guest;
    if (guest->layers & SANDBOX_LAYER_WATCHDOG) {
        uint64_t queued = count_in_room(guest, all);
        uint64_t limit = guest->whole.memory - ABX_MIN(guest->whole.memory, queued);
        if (abx_weigh_guest(keeper, all, limit) > limit) /* the deputy should have acted by now */
            abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "memory",
                            "the sandbox's kernel went far past the memory limit; raise memory");
    }
    keeper->ranked = true;
    abx_prompt_deputy(keeper);
    return abx_scratch_limits_hit(guest);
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

void abx_watch_folder(struct abx_keeper *keeper, struct abx_processes *all)
{
    struct abx_guest *guest = &keeper->guest;
    int64_t began = abx_now();
    int64_t deadline = ABX_MIN(abx_earliest_deadline(keeper), began + LONGEST_SURVEY);
    keeper->in_nameless_files =
        abx_in_open_files(guest, all, guest->policy->text + guest->policy->private_folder,
                          ABX_MIN(deadline, began + ABX_LONGEST_COUNT));
    if (abx_scratch_survey(guest, keeper->in_nameless_files, deadline))
        kill_newest(keeper);
    keeper->next_survey = abx_after(ABX_COUNT_ROUND + (abx_now() - began) * 4);
    keeper->unfinished_surveys =
        abx_now() - began >= LONGEST_SURVEY ? keeper->unfinished_surveys + 1 : 0;
    if (abx_scratch_is_out_of_hand(guest) || keeper->unfinished_surveys == MOST_UNFINISHED)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "scratch_size",
                        "files went far past scratch_size, or are too many or too deep to measure");
}

/* So that a result or a usage is up to date, where the folder is small. */
void abx_glance_at_folder(struct abx_keeper *keeper)
{
    abx_look_as(&keeper->guest.ids);
    abx_scratch_survey(&keeper->guest, keeper->in_nameless_files, abx_after(GLANCE));
    abx_look_as(NULL);
}

/* RLIMIT_NPROC is then only a backstop, above all that the machine runs. */
int abx_allow_for_other_tasks(void)
{
    char text[128];
    ABX_TRY(abx_read_text_at(AT_FDCWD, "/proc/loadavg", text, sizeof text));
    const char *slash = strchr(text, '/');
    int total = slash ? (int)strtol(slash + 1, NULL, 10) : 0;
    return total > 0 ? total + SPARE_TASKS : total;
}

void abx_hold_tasks(struct abx_keeper *keeper, uint64_t tasks)
{
    if (tasks > keeper->guest.limits->pids)
        kill_newest(keeper);
    /* The kernel holds user 0 to no RLIMIT_NPROC, even without a capability. */
    if (tasks > keeper->guest.limits->pids + SPARE_TASKS)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "pids",
                        "processes and threads went far past the limit; raise pids");
}
