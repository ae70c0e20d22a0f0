#include "keeper/keeper.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "keeper/intake.h"
#include "keeper/levels.h"
#include "keeper/optional/calls.h"
#include "keeper/state.h"

/* The watches that last as long as the sandbox. */
enum {
    CONTROL,
    OWNER,
    SPAWNER,
    INIT,
    FIXED_WATCHES
};

static struct abx_watch fixed[FIXED_WATCHES];

union request {
    uint32_t type;
    struct abx_job job;
    struct abx_lease lease;
};

int abx_watch(struct abx_keeper *keeper, struct abx_watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    return epoll_ctl(keeper->events, EPOLL_CTL_ADD, watch->fd, &event);
}

void abx_mute(struct abx_keeper *keeper, const struct abx_watch *watch)
{
    if (watch->fd >= 0)
        epoll_ctl(keeper->events, EPOLL_CTL_DEL, watch->fd, NULL);
}

void abx_unwatch(struct abx_keeper *keeper, struct abx_watch *watch)
{
    abx_mute(keeper, watch);
    abx_close(&watch->fd);
}

void abx_end_sandbox(struct abx_keeper *keeper, int kind, const char *step, const char *message)
{
    if (!keeper->ending)
        abx_describe(&keeper->why, kind, EPIPE, step, "%s", message);
    keeper->ending = true;
}

static void move_control(struct abx_keeper *keeper, int *control)
{
    abx_unwatch(keeper, &fixed[CONTROL]);
    keeper->guest.control = fixed[CONTROL].fd = abx_take_fd(control);
    if (abx_watch(keeper, &fixed[CONTROL]) < 0)
        abx_end_sandbox(keeper, SANDBOX_ERR_CAPACITY, "pool",
                        "the host ran too short to hand the sandbox out");
}

static void on_control(struct abx_keeper *keeper, struct abx_slot *unused)
{
    union request request;
    ABX_AUTO_FDS fds = {0};
    (void)unused;
    ssize_t length = abx_receive(fixed[CONTROL].fd, &request, sizeof request, &fds, MSG_DONTWAIT);
    if (length == 0) {
        keeper->stopped = true;
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "sandbox", "the sandbox has been stopped");
    } else if (length == sizeof request.job && request.type == ABX_JOB && fds.count >= 2) {
        abx_start_job(keeper, &request.job, &fds);
    } else if (length == sizeof(struct abx_note) && request.type == ABX_MEASURE && fds.count == 1) {
        abx_send_usage(keeper, fds.fd[0]);
    } else if (length == sizeof(struct abx_note) && request.type == ABX_CAPTURE && fds.count == 1 &&
               keeper->guest.policy->cow_count > 0) {
        abx_send_changes(keeper, fds.fd[0]);
    } else if (length == sizeof(struct abx_note) && request.type == ABX_MOVE && fds.count == 1) {
        move_control(keeper, &fds.fd[0]);
    } else if (length == sizeof request.lease && request.type == ABX_LEASE &&
               keeper->pooling.waiting) {
        abx_take_lease(keeper, &request.lease);
    }
}

static void on_owner_death(struct abx_keeper *keeper, struct abx_slot *unused)
{
    (void)unused;
    abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "sandbox", "the sandbox's owner has exited");
}

static void on_spawner_death(struct abx_keeper *keeper, struct abx_slot *unused)
{
    (void)unused;
    abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "spawner",
                    "the spawner process was killed, and its sandboxes with it");
}

static void on_init_death(struct abx_keeper *keeper, struct abx_slot *unused)
{
    uint64_t kills = abx_cgroup_read(&keeper->guest.cgroup, ABX_GAUGE_OOM_KILLS);
    (void)unused;
    abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "init",
                    kills > 0 ? "the sandbox's init died after memory ran out; raise memory"
                    : keeper->guest.runtime ? "the sandbox's init was killed, or its kernel crashed"
                                            : "the sandbox's init was killed");
}

static int start_watching(struct abx_keeper *keeper, const struct abx_heritage *heritage,
                          sandbox_error *err)
{
    fixed[OWNER] = (struct abx_watch){heritage->owner, on_owner_death, NULL};
    fixed[SPAWNER] = (struct abx_watch){heritage->spawner, on_spawner_death, NULL};
    fixed[INIT] = (struct abx_watch){keeper->guest.init, on_init_death, NULL};
    int status = keeper->events = epoll_create1(EPOLL_CLOEXEC);
    for (int i = 0; i < FIXED_WATCHES && status >= 0; i++)
        status = abx_watch(keeper, &fixed[i]);
    return status < 0 ? abx_fail_errno(err, "keeper", "start watching the sandbox") : 0;
}

/* One event at a time, since handling it may free what the next would point to. */
static void serve(struct abx_keeper *keeper)
{
    while (!keeper->ending) {
        struct epoll_event event;
        int64_t expiry = keeper->expiry;
        bool stocked = keeper->announced && keeper->pooling.waiting; /* so no guest has run */
        int64_t due = stocked ? ABX_NEVER : abx_earliest_deadline(keeper);
        if (abx_now() >= expiry) {
            abx_end_sandbox(keeper, SANDBOX_ERR_BUDGET, "lifetime",
                            "the sandbox's lifetime ran out; raise lifetime");
        } else if (abx_now() >= due) {
            abx_patrol(keeper);
        } else if (epoll_wait(keeper->events, &event, 1,
                              abx_milliseconds_until(ABX_MIN(due, expiry))) == 1) {
            struct abx_watch *watch = event.data.ptr;
            watch->ready(keeper, watch->slot);
        }
    }
}

static void settle_errands(struct abx_keeper *keeper, bool gone)
{
    bool expired = keeper->why.kind == SANDBOX_ERR_BUDGET;
    for (struct abx_slot *slot = keeper->slots; slot; slot = slot->next) {
        if (!abx_has_errand(slot))
            continue;
        if (!gone || (!expired && !keeper->stopped)) {
            if (abx_has_log(keeper) && abx_is_logged(&slot->errand))
                abx_record_error(keeper, slot->errand.number, &keeper->why);
            abx_send_failure(slot->host.fd, &keeper->why);
            continue;
        }
        slot->errand.limits_hit |= expired ? SANDBOX_LIMIT_LIFETIME : 0;
        slot->errand.verdict = slot->errand.verdict
                                   ?: expired ? SANDBOX_REASON_TIMEOUT
                                              : SANDBOX_REASON_CANCELLED;
        abx_send_outcome(keeper, slot);
    }
}

static void turn_away_queued_jobs(const struct abx_keeper *keeper)
{
    shutdown(fixed[CONTROL].fd, SHUT_RD);
    for (;;) {
        union request request;
        ABX_AUTO_FDS fds = {0};
        if (abx_receive(fixed[CONTROL].fd, &request, sizeof request, &fds, MSG_DONTWAIT) <= 0)
            return;
        if (request.type == ABX_JOB && fds.count > 0)
            abx_send_failure(fds.fd[0], &keeper->why);
    }
}

static bool is_runner(const void *keeper, int pid)
{
    for (const struct abx_slot *slot = ((const struct abx_keeper *)keeper)->slots; slot;
         slot = slot->next)
        if (slot->pid == pid)
            return true;
    return false;
}

/* A look at /proc can miss a process that keeps forking, so the runners must agree with it. */
static bool is_at_rest(const struct abx_keeper *keeper)
{
    for (const struct abx_slot *slot = keeper->slots; slot; slot = slot->next)
        if (slot->busy)
            return false;
    return !keeper->had_orphans;
}

/* Where no guest is left, the host needn't wait while the kernel takes the sandbox apart. */
static void finish(struct abx_keeper *keeper)
{
    if (!keeper->counters_fresh)
        abx_read_counters(keeper);
    if (keeper->guest.runtime && keeper->stopped && is_at_rest(keeper))
        abx_let_bridges_finish(keeper);
    struct abx_gone gone = {.type = ABX_GONE};
    gone.confirmed = (keeper->stopped && is_at_rest(keeper) &&
                      abx_guest_silence(&keeper->guest, is_runner, keeper)) ||
                     abx_guest_end(&keeper->guest);
    if (!gone.confirmed)
        abx_describe(&keeper->why, SANDBOX_ERR_LOST, EBUSY, "destroy",
                     "a guest's process has been killed but is stuck in the kernel, perhaps on a "
                     "mount that doesn't answer");
    if (abx_has_sentries(keeper))
        abx_stop_sentries(keeper);
    if (abx_has_tenant(keeper)) {
        abx_charge_cpu(keeper, NULL);
        abx_vacate_seat(keeper);
    }
    turn_away_queued_jobs(keeper);
    settle_errands(keeper, gone.confirmed);
    gone.why = keeper->why;
    if (keeper->changes >= 0)
        gone.confirmed &= abx_save_changes(keeper, gone.confirmed ? &gone.why : NULL) == 0;
    if (abx_has_log(keeper))
        gone.confirmed &=
            abx_record_destroy(keeper, gone.confirmed, gone.confirmed ? &gone.why : NULL) == 0;
    if (keeper->guest.folder_left) {
        gone.confirmed = false;
        abx_describe(&gone.why, SANDBOX_ERR_LOST, EBUSY, "destroy",
                     "the guest is gone, but not all of its folder %s could be removed",
                     keeper->guest.policy->text + keeper->guest.policy->private_folder);
    }
    abx_send(fixed[CONTROL].fd, &gone, sizeof gone, NULL, MSG_DONTWAIT);
}

/* The tracer moves init, so it comes before the first runner. */
static int build(struct abx_keeper *keeper, struct abx_fds *sources,
                 const struct abx_heritage *heritage, sandbox_error *err)
{
    const struct abx_cgroup_home *home = &heritage->home;
    ABX_AUTO_FD route =
        keeper->guest.policy->listener_count > 0 ? sources->fd[--sources->count] : -1;
    if (keeper->guest.policy->tenant)
        ABX_TRY(abx_join_tenant(keeper, &home, err));
    ABX_TRY(abx_start_at_best_level(&keeper->guest, sources, home, err));
    ABX_TRY(start_watching(keeper, heritage, err));
    if (route >= 0 || keeper->guest.policy->traced)
        ABX_TRY(abx_start_sentries(keeper, route, err));
    if (keeper->guest.runtime)
        ABX_TRY(abx_await_kernel(keeper, err));
    if (heritage->commission && heritage->commission->with_interpreter)
        return abx_start_interpreter(keeper, err);
    return abx_add_runner(keeper) ? 0 : abx_fail_errno(err, "keeper", "ask for the first runner");
}

int abx_begin_life(struct abx_keeper *keeper, sandbox_error *err)
{
    keeper->expiry = abx_after(keeper->guest.limits->lifetime);
    if (keeper->guest.policy->cow_count > 0)
        ABX_TRY(abx_stamp_start(keeper, err));
    return abx_has_log(keeper) ? abx_record_create(keeper, err) : 0;
}

static int create(struct abx_keeper *keeper, const struct abx_heritage *heritage,
                  sandbox_error *err)
{
    struct abx_commission *commission = heritage->commission;
    struct abx_policy *policy = commission ? commission->policy : NULL;
    ABX_AUTO_FDS sources = commission ? commission->sources : (struct abx_fds){0};
    if (!commission)
        ABX_TRY(abx_receive_policy(fixed[CONTROL].fd, &policy, &sources, err));

    keeper->guest.policy = policy;
    keeper->guest.limits = &policy->limits;
    keeper->guest.control = fixed[CONTROL].fd;
    keeper->changes = policy->changes ? sources.fd[--sources.count] : -1;
    int log = policy->audited ? sources.fd[--sources.count] : -1;
    keeper->pooling = (struct abx_pooling){commission, .waiting = commission, .log = log};
    int status = build(keeper, &sources, heritage, err);
    if (commission)
        return status;
    if (log >= 0) /* only now, or init would inherit the ignored signals */
        abx_log_open(&keeper->chronicle.log, log, policy->text + policy->audit);
    status = status < 0 ? status : abx_begin_life(keeper, err);
    if (status < 0 && abx_has_log(keeper))
        abx_record_error(keeper, 0, err);
    return status;
}

static void clear_away(struct abx_keeper *keeper)
{
    if (keeper->clerk > 0)
        abx_dismiss_clerk(keeper);
    abx_guest_end(&keeper->guest);
    if (abx_has_sentries(keeper))
        abx_stop_sentries(keeper);
    if (abx_has_tenant(keeper)) {
        abx_vacate_seat(keeper);
        abx_leave_tenant(keeper);
    }
}

static void start_ahead(struct abx_guest *guest, bool spare, const struct abx_create *kind,
                        const struct abx_heritage *heritage)
{
    struct abx_cgroup_home home = heritage->home;
    const struct abx_mold *mold =
        kind->plain && heritage->mold.mounts >= 0 ? &heritage->mold : NULL;
    if (!(spare || mold) ||
        (kind->cgroup_parent[0] && abx_cgroup_adopt_home(&home, kind->cgroup_parent, NULL) < 0))
        return;
    if (abx_guest_start_ahead(guest, kind, &home, mold) < 0)
        abx_guest_end(guest);
}

static int await_host(int spawner)
{
    struct abx_fds fds = {0};
    bool sent = abx_expect_note(spawner, ABX_CREATE, &fds) == 0 && fds.count == 1;
    close(spawner);
    return sent ? fds.fd[0] : -1;
}

void abx_announce(struct abx_keeper *keeper, const sandbox_error *failure)
{
    const struct abx_guest *guest = &keeper->guest;
    struct abx_ready ready = {
        .type = ABX_READY,
        .isolation = abx_level_of(guest),
        .landlock_abi = (uint32_t)guest->landlock_abi,
        .cgroup_version = guest->cgroup.home.version,
        .layers = guest->layers,
        .forked = keeper->slots && keeper->slots->forked,
    };
    if (failure)
        ready.error = *failure;
    else if (abx_folder_digits(guest->policy))
        memcpy(ready.folder, guest->policy->text + abx_folder_digits(guest->policy),
               sizeof ready.folder);
    /* A host that isn't told would wait for ever. */
    if (abx_send(fixed[CONTROL].fd, &ready, sizeof ready, &keeper->pooling.ends, MSG_DONTWAIT) < 0)
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "sandbox",
                        "the sandbox's owner couldn't be told of it");
    abx_fds_close(&keeper->pooling.ends);
    keeper->announced = true;
}

static void keep(struct abx_keeper *keeper, int control, const struct abx_heritage *heritage)
{
    sandbox_error error = {0};
    keeper->born = abx_now();
    fixed[CONTROL] = (struct abx_watch){control, on_control, NULL};
    if (create(keeper, heritage, &error) == 0) {
        if (keeper->pooling.ends.count == 0) /* else once the interpreter has spoken */
            abx_announce(keeper, NULL);
        serve(keeper);
        error = keeper->why;
    }
    if (keeper->announced) {
        finish(keeper);
    } else {
        clear_away(keeper);
        abx_announce(keeper, &error);
    }
}

void abx_keeper_main(int socket, bool spare, const struct abx_create *kind,
                     const struct abx_heritage *heritage)
{
    struct abx_keeper keeper = {
        .guest = {.init = -1, .users = heritage->users, .windows = {-1, -1, -1, -1}},
        .changes = -1,
        .next_patrol = ABX_NEVER,
        .expiry = ABX_NEVER};
    abx_cgroup_init(&keeper.guest.cgroup, &heritage->home);
    prctl(PR_SET_NAME, "agentbox-keep", 0, 0, 0);
    start_ahead(&keeper.guest, spare, kind, heritage);
    int control = spare ? await_host(socket) : socket;
    if (control >= 0)
        keep(&keeper, control, heritage);
    clear_away(&keeper);
}
