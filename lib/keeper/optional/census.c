/*
 * Seeing and killing a command's processes under a kernel of the guest's own, by asking the deputy.
 * If that lies or keeps silent, the sandbox as a whole is still held to its limits, and ended when
 * a kill isn't confirmed.
 */
#include "base/clock.h"
#include "keeper/optional/calls.h"
#include "wire/sentry.h"

#define BOOT_TIME (120 * ABX_SECOND)
#define PATIENCE (1 * ABX_SECOND)
#define ROUND (100 * ABX_MILLISECOND)
#define LONGEST_PAUSE (1 * ABX_SECOND)
#define MOST_CPU (INT64_C(1) << 50)

static struct abx_census census;

/* Each branch stands as one process beneath its runner. */
static void take_in(struct abx_keeper *keeper)
{
    static struct abx_process list[ABX_MAX_BRANCHES];
    struct abx_nesting *nesting = &keeper->nesting;
    struct abx_counters *counters = &keeper->counters;
    for (size_t i = 0; i < census.branch_count; i++)
        list[i] =
            (struct abx_process){.pid = -1,
                                 .branch = ABX_MAX(census.branches[i].runner, 0),
                                 .threads = census.branches[i].tasks,
                                 .cpu = ABX_MIN(ABX_MAX(census.branches[i].cpu, 0), MOST_CPU)};
    nesting->answered = census.number;
    if (census.branch_count > 0) { /* a costly count earns a longer pause */
        nesting->processes = (struct abx_processes){list, census.branch_count};
        nesting->next_round =
            abx_after(ABX_MIN(ROUND + (abx_now() - nesting->last_asked) * 4, LONGEST_PAUSE));
    }
    nesting->memory = census.memory;
    nesting->scratch = census.scratch;
    nesting->limits_hit = census.limits_hit & (SANDBOX_LIMIT_SCRATCH_SIZE | SANDBOX_LIMIT_TMP_SIZE);
    if (census.branch_count > 0 &&
        abx_guest_tasks(&nesting->processes) >= keeper->guest.limits->pids)
        nesting->limits_hit |= SANDBOX_LIMIT_PIDS;
    uint64_t peak = census.oom_kills > counters->oom_kills ? UINT64_MAX : census.memory;
    peak = ABX_MIN(peak, keeper->guest.limits->memory);
    counters->peak_memory = ABX_MAX(counters->peak_memory, peak);
    counters->oom_kills = ABX_MAX(counters->oom_kills, census.oom_kills);
    for (struct abx_slot *slot = keeper->slots; slot; slot = slot->next) {
        struct abx_errand *errand = &slot->errand;
        errand->limits_hit |= nesting->limits_hit;
        errand->cleared |= errand->verdict && errand->condemned <= nesting->last_asked &&
                           slot->pid != 0 && slot->pid == nesting->doomed && census.survivors == 0;
    }
}

/* Only an answer is welcome, so the deputy can't flood the keeper. Returns whether one came. */
static bool hear(struct abx_keeper *keeper)
{
    struct abx_nesting *nesting = &keeper->nesting;
    ssize_t length = abx_receive(keeper->guest.channel, &census, sizeof census, NULL, MSG_DONTWAIT);
    if (length >= (ssize_t)offsetof(struct abx_census, branches) && census.type == ABX_CENSUS &&
        census.number > nesting->answered && census.number <= nesting->asked &&
        (size_t)length == abx_census_length(&census)) {
        take_in(keeper);
        return true;
    }
    /* A late READY is init's last word. Its death is the news for the host. */
    if (length == 0 || (length > 0 && census.type == ABX_READY))
        abx_mute(keeper, &nesting->deputy);
    else if (length > 0 || errno != EAGAIN)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "init", "the sandbox's kernel spoke out of turn");
    return false;
}

static void on_deputy(struct abx_keeper *keeper, struct abx_slot *unused)
{
    (void)unused;
    hear(keeper);
}

/* However many ask, a silent deputy costs the keeper its patience only once. */
static bool await_answer(struct abx_keeper *keeper)
{
    const struct abx_nesting *nesting = &keeper->nesting;
    if (nesting->answered != nesting->asked &&
        abx_poll_one(keeper->guest.channel, POLLIN, nesting->last_asked + PATIENCE) > 0)
        hear(keeper);
    return nesting->answered == nesting->asked;
}

/* One at a time, or a slow deputy would never catch up. Returns whether it was sent. */
static bool inquire(struct abx_keeper *keeper, struct abx_inquiry inquiry)
{
    struct abx_nesting *nesting = &keeper->nesting;
    const struct abx_slot *newest = abx_newest_command(keeper);
    inquiry.type = ABX_INQUIRY;
    inquiry.number = nesting->asked + 1;
    inquiry.newest = newest ? newest->pid : 0;
    if (keeper->ending || !await_answer(keeper) ||
        abx_send(keeper->guest.channel, &inquiry, sizeof inquiry, NULL, MSG_DONTWAIT) < 0)
        return false;
    nesting->asked++;
    nesting->doomed = inquiry.doomed;
    nesting->last_asked = abx_now();
    return true;
}

void abx_consult_deputy(struct abx_keeper *keeper, bool brief)
{
    if (inquire(keeper, (struct abx_inquiry){.brief = brief}))
        await_answer(keeper);
}

/* gVisor has no limit of its own, so its deputy looks at every round while memory may be short. */
void abx_prompt_deputy(struct abx_keeper *keeper)
{
    const struct abx_guest *guest = &keeper->guest;
    bool urgent = guest->runtime->confines_itself &&
                  (!(guest->layers & SANDBOX_LAYER_CGROUP_MEMORY) ||
                   abx_cgroup_read(&guest->cgroup, ABX_GAUGE_MEMORY) > guest->limits->memory);
    bool due = abx_now() >= keeper->nesting.next_round;
    bool free = keeper->nesting.answered == keeper->nesting.asked;
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next) /* kills go first */
        free &= !(abx_has_errand(slot) && slot->errand.verdict && !slot->errand.cleared);
    if (free && (urgent || due))
        inquire(keeper, (struct abx_inquiry){.brief = !due});
}

bool abx_have_deputy_kill(struct abx_keeper *keeper, struct abx_slot *slot, bool runner_too)
{
    bool done = abx_has_errand(slot) && slot->errand.cleared && (!runner_too || slot->killed);
    if (!done &&
        inquire(keeper, (struct abx_inquiry){.doomed = slot->pid, .runner_too = runner_too})) {
        slot->killed |= runner_too;
        await_answer(keeper);
    }
    return slot->errand.cleared;
}

/* What its last job left in the census isn't the next one's. */
void abx_expect_job(struct abx_keeper *keeper, const struct abx_slot *slot)
{
    struct abx_nesting *nesting = &keeper->nesting;
    for (size_t i = 0; i < nesting->processes.count; i++)
        if (nesting->processes.list[i].branch == slot->pid)
            nesting->processes.list[i].cpu = 0;
    bool alone = true;
    for (const struct abx_slot *other = keeper->slots; other; other = other->next)
        alone &= !other->busy;
    nesting->next_round = ABX_MIN(alone ? ABX_NEVER : nesting->next_round, abx_after(ROUND));
}

void abx_let_bridges_finish(const struct abx_keeper *keeper)
{
    const struct abx_guest *guest = &keeper->guest;
    if (guest->policy->listener_count > 0 && shutdown(guest->channel, SHUT_WR) == 0)
        abx_poll_one(guest->init, POLLIN, abx_after(ABX_LAST_DELIVERY));
}

/* It starts at full speed, since no guest runs before the CPU limit is in force. */
int abx_await_kernel(struct abx_keeper *keeper, sandbox_error *err)
{
    struct abx_guest *guest = &keeper->guest;
    struct abx_ready ready;

    struct pollfd watched[] = {{guest->channel, POLLIN, 0}, {guest->control, POLLRDHUP, 0}};
    abx_poll(watched, ABX_COUNT(watched), abx_after(BOOT_TIME));
    if (abx_expect(guest->channel, ABX_READY, &ready, sizeof ready, NULL, MSG_DONTWAIT) < 0)
        return abx_fail_errno(err, "isolation", "%s died or hung as it started",
                              guest->runtime->name);
    if (ready.error.kind != 0)
        return abx_relay_error(err, &ready.error);
    ABX_TRY(abx_cgroup_limit(&guest->cgroup, &guest->whole, guest->whole.pids, err));
    keeper->nesting.deputy = (struct abx_watch){guest->channel, on_deputy, NULL};
    if (abx_watch(keeper, &keeper->nesting.deputy) < 0)
        return abx_fail_errno(err, "keeper", "start watching the sandbox");
    return 0;
}
