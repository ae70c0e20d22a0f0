/* What a pool's sandbox does before it is handed out, and when it is. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "keeper/optional/calls.h"
#include "wire/pool.h"
#include "wire/strings.h"

#define FORK_TIME (60 * ABX_SECOND)

/* The host's ends, in the order that abx_ready gives. */
enum {
    STATUS,
    STREAMS
};

void abx_ring_steward(const struct abx_keeper *keeper, uint64_t news)
{
    if (keeper->pooling.commission)
        abx_write_all(keeper->pooling.commission->bell, &news, sizeof news);
}

/* No guest has run yet, so the descriptors that init sends are its own. */
static int order_fork(struct abx_keeper *keeper, struct abx_slot *slot)
{
    const struct abx_guest *guest = &keeper->guest;
    const struct abx_fork order = {ABX_FORK, guest->landlock_abi, *guest->limits};
    ABX_AUTO_FDS doors = {0};
    ABX_TRY(abx_expect_note(guest->channel, ABX_DOORS, &doors));
    abx_fds_add(&doors, fcntl(guest->windows[ABX_WINDOW_PROC], F_DUPFD_CLOEXEC, 0));
    abx_fds_add(&doors, abx_take_fd(&slot->far_end));
    ABX_TRY(doors.count == ABX_DOOR_CGROUPS ? abx_cgroup_open_doors(&guest->cgroup, &doors, NULL)
                                            : -1);
    return abx_send(keeper->pooling.commission->template, &order, sizeof order, &doors, 0);
}

/* The fork has the template's rights until it reports, so nothing else may run until then. */
static int add_forked_runner(struct abx_keeper *keeper, sandbox_error *err)
{
    char first = 0;
    struct abx_slot *slot = abx_add_slot(keeper);
    if (!slot)
        return abx_fail_errno(err, "pool", "ask for the interpreter's runner");
    slot->forked = true;
    bool ordered = order_fork(keeper, slot) == 0;
    if (ordered && abx_poll_one(slot->runner.fd, POLLIN, abx_after(FORK_TIME)) <= 0)
        return abx_fail(err, SANDBOX_ERR_CAPACITY, ETIMEDOUT, "pool",
                        "the pool's template doesn't answer");
    if (!ordered || recv(slot->runner.fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) != 1)
        abx_remove_runner(keeper, slot);
    return 0;
}

/* At the landlock level they name a private folder, which has to be this sandbox's own. */
static int open_strings(const struct abx_keeper *keeper)
{
    const struct abx_commission *commission = keeper->pooling.commission;
    const struct abx_policy *policy = keeper->guest.policy;
    struct stat status;
    ABX_AUTO_STRINGS strings = {0};
    if (!keeper->guest.in_place)
        return fcntl(commission->strings[0], F_DUPFD_CLOEXEC, 0);
    ABX_TRY(fstat(commission->strings[1], &status));
    ABX_TRY(abx_strings_read(commission->strings[1], &strings));
    abx_replace_all(strings.text, (size_t)status.st_size, commission->digits,
                    policy->text + abx_folder_digits(policy), ABX_FOLDER_DIGITS);
    return abx_sealed_file("agentbox-job", strings.text, (size_t)status.st_size, false);
}

/* As a host would. */
static int make_descriptors(const struct abx_keeper *keeper, struct abx_fds *ours,
                            struct abx_fds *theirs)
{
    *ours = (struct abx_fds){STREAMS + ABX_STREAMS, {-1, -1, -1, -1, -1}};
    *theirs = (struct abx_fds){2 + ABX_STREAMS, {-1, -1, -1, -1, -1, -1}};
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, &ours->fd[STATUS], &theirs->fd[0]));
    ABX_TRY(theirs->fd[1] = open_strings(keeper));
    for (int i = 0; i < ABX_STREAMS; i++)
        ABX_TRY(abx_stream_pair(&ours->fd[STREAMS + i], &theirs->fd[2 + i]));
    return 0;
}

static void on_greeting(struct abx_keeper *keeper, struct abx_slot *unused)
{
    struct abx_pooling *pooling = &keeper->pooling;
    char first = 0;
    (void)unused;
    ssize_t length = recv(pooling->greeting.fd, &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (length < 0 && abx_is_shortage(errno)) /* it is still there for the next look */
        return;
    abx_mute(keeper, &pooling->greeting);
    if (length != 1)
        return;
    abx_mute(keeper, &pooling->failure);
    keeper->slots->errand.deadline = ABX_NEVER;
    /* The host's first cell could be heard of before its lease, which opens the log. */
    abx_mute(keeper, &keeper->slots->host);
    abx_announce(keeper, NULL);
}

static void explain_failure(const struct abx_fds *ends, sandbox_error *err)
{
    struct abx_outcome outcome = {0};
    char said[1024] = "";
    abx_expect(ends->fd[STATUS], ABX_OUTCOME, &outcome, sizeof outcome, NULL, MSG_DONTWAIT);
    recv(ends->fd[STREAMS + SANDBOX_STDERR], said, sizeof said - 1, MSG_DONTWAIT);
    said[strcspn(said, "\n")] = '\0';
    if (outcome.error.kind != 0)
        *err = outcome.error;
    else if (outcome.reason == SANDBOX_REASON_EXEC_FAILED)
        abx_describe(err, SANDBOX_ERR_UNAVAILABLE, outcome.errnum, "preload",
                     "preload: the guest's python3 can't be started: %s",
                     abx_errno_text(outcome.errnum));
    else if (outcome.exit_status == 126 && !said[0]) /* as a fork ends that can't be set up */
        abx_describe(err, SANDBOX_ERR_CAPACITY, EAGAIN, "pool",
                     "the host ran too short to start the interpreter");
    else
        abx_describe(err, SANDBOX_ERR_POLICY, EINVAL, "preload", "preload: %s",
                     outcome.reason == SANDBOX_REASON_MEMORY ? "the modules don't fit; raise memory"
                     : outcome.reason == SANDBOX_REASON_TIMEOUT ? "the imports took too long"
                     : said[0]                                  ? said
                                                                : "the interpreter crashed");
}

/* Where nobody asked for an interpreter, it is for the first cell to find out why there is none. */
static void on_failure(struct abx_keeper *keeper, struct abx_slot *unused)
{
    struct abx_pooling *pooling = &keeper->pooling;
    (void)unused;
    abx_mute(keeper, &pooling->greeting);
    abx_mute(keeper, &pooling->failure);
    if (keeper->guest.policy->preloads) {
        explain_failure(&pooling->ends, &keeper->why);
        keeper->ending = true;
    }
    abx_fds_close(&pooling->ends);
    if (!keeper->ending)
        abx_announce(keeper, NULL);
}

int abx_start_interpreter(struct abx_keeper *keeper, sandbox_error *err)
{
    struct abx_pooling *pooling = &keeper->pooling;
    struct abx_job job = ABX_INTERPRETER_JOB;
    ABX_AUTO_FDS theirs = {0};
    if (keeper->guest.policy->forked && (keeper->guest.layers & SANDBOX_LAYER_OWN_PROC))
        ABX_TRY(add_forked_runner(keeper, err));
    abx_close(&pooling->commission->template);

    int status = make_descriptors(keeper, &pooling->ends, &theirs);
    pooling->greeting =
        (struct abx_watch){pooling->ends.fd[STREAMS + ABX_ANSWERS], on_greeting, NULL};
    pooling->failure = (struct abx_watch){pooling->ends.fd[STATUS], on_failure, NULL};
    if (status < 0 || abx_watch(keeper, &pooling->greeting) < 0 ||
        abx_watch(keeper, &pooling->failure) < 0) {
        abx_fds_close(&pooling->ends);
        return abx_fail_errno(err, "pool", "make the interpreter's descriptors");
    }
    job.deadline = abx_after(ABX_PRELOAD_TIME);
    abx_start_job(keeper, &job, &theirs);
    return 0;
}

/* What was done ahead is neither charged to the tenant, nor counted in the sandbox's age. */
void abx_take_lease(struct abx_keeper *keeper, const struct abx_lease *lease)
{
    struct abx_pooling *pooling = &keeper->pooling;
    struct abx_policy *policy = pooling->commission->policy;
    sandbox_error error;
    pooling->waiting = false;
    policy->tag = lease->tag;
    policy->session = lease->session;
    keeper->born = abx_now();
    keeper->tenancy.cpu_charged = policy->tenant ? abx_cpu_used(keeper, NULL) : 0;
    if (keeper->next_patrol != ABX_NEVER)
        keeper->next_patrol = abx_after(20 * ABX_MILLISECOND);
    if (pooling->log >= 0)
        abx_log_open(&keeper->chronicle.log, pooling->log, policy->text + policy->audit);
    if (abx_begin_life(keeper, &error) < 0) {
        keeper->why = error;
        keeper->ending = true;
    }
    if (keeper->slots && abx_has_errand(keeper->slots) &&
        abx_watch(keeper, &keeper->slots->host) < 0)
        abx_end_sandbox(keeper, SANDBOX_ERR_CAPACITY, "pool",
                        "the host ran too short to hand the sandbox out");
    abx_ring_steward(keeper, ABX_NEWS_LEASED);
}

/* Whether any process with memory has no runner above it. */
static bool has_orphans(const struct abx_keeper *keeper, const struct abx_slot *lost)
{
    ABX_AUTO_PROCESSES all = {0};
    bool found = abx_processes_read(&keeper->guest.view, &all) < 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct abx_slot *slot = keeper->slots;
        while (slot && (slot == lost || slot->pid != all.list[i].branch))
            slot = slot->next;
        found |=
            !slot && all.list[i].alive && (all.list[i].resident > 0 || all.list[i].threads > 1);
    }
    return found;
}

/*
 * init isn't such a runner's parent, and may not signal what it leaves. But the OOM killer counts
 * the template's pages against it, and so may take it right after its interpreter. If a look misses
 * an orphan then, the cgroup still holds it.
 */
bool abx_survives_forked_runner(struct abx_keeper *keeper, const struct abx_slot *slot)
{
    bool starved =
        abx_cgroup_read(&keeper->guest.cgroup, ABX_GAUGE_OOM_KILLS) > slot->errand.before.oom_kills;
    if (starved && !has_orphans(keeper, slot))
        return true;
    abx_end_sandbox(keeper, SANDBOX_ERR_LOST, starved ? "memory" : "runner",
                    starved ? "the interpreter's parent died after memory ran out; raise memory"
                            : "the interpreter's parent was killed, and the sandbox with it");
    return false;
}
