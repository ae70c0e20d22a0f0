/*
 * A keeper's whole life, with the input as its host, init and runners. The sockets are real. The
 * sandbox, its processes, its cgroup and the clock are fakes.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>

#include "cgroup/optional/tenant.h"
#include "gauge/victims.h"
#include "keeper/memory.h"
#include "keeper/optional/survey.h"
#include "keeper/scratch.h"
#include "target.h"

static int fake_clock(clockid_t clock, struct timespec *time);
static int play(int events, struct epoll_event *event, int count, int milliseconds);

#define clock_gettime fake_clock
#define epoll_wait play
#include "base/clock.c"
#include "keeper/keeper.c"
#undef epoll_wait

/* SIGALRM is libFuzzer's, and no socket here lingers. */
#define sigaction(signal, action, old) ((void)(action))
#define ualarm(first, interval) ((void)0)
#include "keeper/strays.c"

enum {
    MAX_JOBS = 8,
    MAX_PLAYED_RUNNERS = 16,
    MAX_MOVES = 64
};

/* No job's deadline is later than the first, and no kill may take longer than the second. */
#define LONGEST_TIMEOUT (4 * ABX_SECOND)
#define LONGEST_KILL (35 * ABX_SECOND)

static struct world {
    struct input input;
    struct abx_keeper keeper;
    int64_t now, last_move;
    int moves;
    int control, init;
    int quiet; /* stands for each pidfd: it never turns readable */
    int survivors;
    int runners[MAX_PLAYED_RUNNERS];
    size_t runner_count, job_count;
    struct job {
        int socket;
        uint32_t action;
        int64_t deadline;
        bool answered;
    } jobs[MAX_JOBS];
} world;

/* ---- Fakes ---- */

static int fake_clock(clockid_t clock, struct timespec *time)
{
    MUST(clock == CLOCK_MONOTONIC);
    *time = abx_to_timespec(world.now);
    return 0;
}

static void check_string(const struct abx_policy *policy, uint32_t offset)
{
    MUST(offset < policy->text_length && policy->text_length <= sizeof policy->text);
    MUST(memchr(policy->text + offset, 0, policy->text_length - offset));
}

int abx_start_at_best_level(struct abx_guest *guest, const struct abx_fds *sources,
                            const struct abx_cgroup_home *home, sandbox_error *err)
{
    static const struct abx_limits limits = {
        .memory = 1 << 20, .millicpus = 1000, .pids = 8, .lifetime = ABX_NEVER};
    const struct abx_policy *policy = guest->policy;
    uint8_t kind = take_byte(&world.input);
    (void)home, (void)err;
    MUST(policy->type == ABX_POLICY &&
         policy->mount_count == sources->count - (policy->pool_size ? 2 : 0));
    check_string(policy, policy->cgroup_parent);
    check_string(policy, policy->hidden_folder);
    check_string(policy, policy->python);
    check_string(policy, policy->workspace_link);
    check_string(policy, policy->private_folder);
    for (size_t i = 0; i < policy->mount_count; i++) {
        check_string(policy, policy->mounts[i].host);
        check_string(policy, policy->mounts[i].guest);
    }
    guest->limits = &limits;
    guest->init = fcntl(world.quiet, F_DUPFD_CLOEXEC, 0);
    guest->layers = kind & 1 ? SANDBOX_LAYER_WATCHDOG : SANDBOX_LAYER_CGROUP_MEMORY;
    guest->in_place = kind & 2;
    return abx_socket_pair(SOCK_SEQPACKET, &guest->channel, &world.init);
}

bool abx_guest_end(struct abx_guest *guest)
{
    abx_close(&guest->init);
    abx_close(&guest->channel);
    return true;
}

/* The sandbox always holds two runners, whatever numbers the played ones claim. */
int abx_processes_read(const struct abx_view *view, struct abx_processes *processes)
{
    static struct abx_process list[2];
    (void)view;
    for (int i = 0; i < 2; i++)
        list[i] = (struct abx_process){.pid = i + 2, .parent = 1, .branch = i + 2, .alive = true};
    *processes = (struct abx_processes){list, ABX_COUNT(list)};
    return 0;
}

bool abx_process_kill(const struct abx_view *view, const struct abx_process *process)
{
    (void)view;
    MUST(process->pid == 2 || process->pid == 3); /* never init, a group or a stranger */
    return true;
}

int abx_kill_descendants(const struct abx_view *view, int branch)
{
    (void)view;
    MUST(branch == 0 || branch > 1);
    return world.survivors;
}

/* These measure or steer a real sandbox, and here do nothing. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// clang-format off
// NOLINTBEGIN(misc-unused-parameters)
void abx_processes_free(struct abx_processes *processes) {}
bool abx_cgroup_was_full(const struct abx_cgroup *cgroup) { return true; }
uint64_t abx_tenant_refused_forks(const struct abx_cgroup_home *home) { return 0; }
int abx_start_sentries(struct abx_keeper *keeper, int route, sandbox_error *err) { return 0; }
void abx_hear_sentries(struct abx_keeper *keeper) {}
void abx_stop_sentries(struct abx_keeper *keeper) {}
int abx_start_interpreter(struct abx_keeper *keeper, sandbox_error *err) { return -1; }
void abx_take_lease(struct abx_keeper *keeper, const struct abx_lease *lease) {}
bool abx_survives_forked_runner(struct abx_keeper *keeper,
                                const struct abx_slot *slot) { return false; }
void abx_ring_steward(const struct abx_keeper *keeper, uint64_t news) {}
int abx_join_tenant(struct abx_keeper *keeper, const struct abx_cgroup_home **home,
                    sandbox_error *err) { return 0; }
int abx_spend_exec(struct abx_keeper *keeper, sandbox_error *err) { return 0; }
void abx_refund_exec(struct abx_keeper *keeper) {}
bool abx_charge_cpu(struct abx_keeper *keeper, const struct abx_processes *all) { return false; }
void abx_enforce_cpu_budget(struct abx_keeper *keeper, const struct abx_processes *all) {}
void abx_vacate_seat(struct abx_keeper *keeper) {}
void abx_leave_tenant(struct abx_keeper *keeper) {}
int abx_stamp_start(struct abx_keeper *keeper, sandbox_error *err) { return 0; }
void abx_send_changes(struct abx_keeper *keeper, int host) {}
void abx_dismiss_clerk(struct abx_keeper *keeper) {}
int abx_save_changes(struct abx_keeper *keeper, sandbox_error *err) { return 0; }
void abx_cgroup_limit_tasks(struct abx_cgroup *cgroup, uint64_t tasks) {}
int abx_cgroup_limit(struct abx_cgroup *cgroup, const struct abx_limits *limits, uint64_t tasks,
                     sandbox_error *err) { return 0; }
bool abx_cgroup_has(const struct abx_cgroup *cgroup, enum abx_gauge gauge) { return false; }
uint64_t abx_cgroup_read(const struct abx_cgroup *cgroup, enum abx_gauge gauge) { return 0; }
uint64_t abx_scratch_used(const struct abx_guest *guest) { return 0; }
uint64_t abx_scratch_limits_hit(const struct abx_guest *guest) { return 0; }
bool abx_scratch_survey(struct abx_guest *guest, uint64_t nameless,
                        int64_t deadline) { return false; }
bool abx_scratch_is_out_of_hand(const struct abx_guest *guest) { return false; }
void abx_look_as(const struct abx_ids *ids) {}
void abx_cgroup_init(struct abx_cgroup *cgroup, const struct abx_cgroup_home *home) {}
int abx_cgroup_adopt_home(struct abx_cgroup_home *home, const char *path,
                          sandbox_error *err) { return -1; }
int abx_guest_start_ahead(struct abx_guest *guest, const struct abx_create *kind,
                          const struct abx_cgroup_home *home,
                          const struct abx_mold *mold) { return -1; }
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): keeper.c has an is_runner
bool abx_guest_silence(const struct abx_guest *guest, bool (*ask)(const void *, int),
                       const void *context) { return ask(context, 2); }
uint64_t abx_in_open_files(const struct abx_guest *guest, struct abx_processes *all,
                           const char *prefix, int64_t deadline) { return 0; }
uint64_t abx_memory_used(const struct abx_guest *guest, struct abx_processes *all,
                         uint64_t in_open_files, uint64_t roughly_below) { return 0; }
uint64_t abx_shed_memory(const struct abx_view *view, struct abx_processes *all, int newest,
                         uint64_t excess) { return 0; }
bool abx_rank_victims(const struct abx_view *view, int runner_score, const struct abx_processes *all,
                      int newest) { return true; }
// NOLINTEND(misc-unused-parameters)
// clang-format on
#pragma GCC diagnostic pop

/* ---- What the host must see ---- */

static void check_socket(const struct job *job, int socket)
{
    int protocol = 0;
    socklen_t size = sizeof protocol;
    MUST(getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0);
    MUST(job->action == SANDBOX_ACTION_CONNECT && protocol == IPPROTO_TCP);
}

static void check_outcome(const struct job *job, const struct abx_outcome *outcome)
{
    MUST(sandbox_reason_name(outcome->reason));
    MUST(outcome->exit_status >= 0 && outcome->exit_status <= 255);
    MUST(outcome->signal >= 0 && outcome->signal <= 127);
    MUST(outcome->cpu_time >= 0 && outcome->wall_time >= 0);
    /* No limit was reached here, so a runner can't have the host told of one. */
    MUST(outcome->limits_hit == 0 && !outcome->peak_memory_exact);
    MUST(outcome->reason != SANDBOX_REASON_MEMORY && outcome->reason != SANDBOX_REASON_CPU_TIME);
    MUST(outcome->reason != SANDBOX_REASON_TIMEOUT || world.now >= job->deadline);
}

/* Returns whether the job is over for the host. */
static bool collect(struct job *job)
{
    struct abx_outcome outcome;
    ABX_AUTO_FDS fds = {0};
    if (job->socket < 0)
        return true;
    if (abx_expect(job->socket, ABX_OUTCOME, &outcome, sizeof outcome, &fds, MSG_DONTWAIT) < 0) {
        MUST(errno == EAGAIN || (errno == EPIPE && job->answered));
        return job->answered;
    }
    MUST(!job->answered && fds.count <= 1);
    if (fds.count == 1)
        check_socket(job, fds.fd[0]);
    if (outcome.error.kind != 0)
        check_error(outcome.error.kind, &outcome.error);
    else
        check_outcome(job, &outcome);
    return job->answered = true;
}

static bool collect_all(void)
{
    bool all = true;
    for (size_t i = 0; i < world.job_count; i++)
        all &= collect(&world.jobs[i]);
    return all;
}

/* ---- Moves ---- */

static void start_job(struct input *input)
{
    struct abx_job asked = {.type = ABX_JOB,
                            .action = take_byte(input) % (SANDBOX_ACTION_CONNECT + 1U)};
    asked.deadline = world.now + LONGEST_TIMEOUT / 255 * take_byte(input);
    asked.cpu_time = take_byte(input) % 2 ? ABX_SECOND : ABX_NEVER;
    if (world.job_count == MAX_JOBS)
        return;
    struct job *job = &world.jobs[world.job_count++];
    struct abx_fds fds = {.count = 2, .fd = {-1, world.quiet}};
    *job = (struct job){.action = asked.action, .deadline = asked.deadline};
    MUST(abx_socket_pair(SOCK_SEQPACKET, &job->socket, &fds.fd[0]) == 0);
    MUST(abx_send(world.control, &asked, sizeof asked, &fds, MSG_DONTWAIT) == 0);
    close(fds.fd[0]);
}

static int *pick_runner(struct input *input)
{
    while (world.runner_count < MAX_PLAYED_RUNNERS) {
        struct abx_note note;
        struct abx_fds fds = {0};
        if (abx_receive(world.init, &note, sizeof note, &fds, MSG_DONTWAIT) <= 0)
            break;
        if (note.type == ABX_FORK)
            world.runners[world.runner_count++] = fds.fd[0];
    }
    MUST(world.runner_count > 0);
    return &world.runners[take_byte(input) % world.runner_count];
}

/* The sockets that a report brings are never bound or connected. */
static void send_report(struct input *input)
{
    int runner = *pick_runner(input);
    struct abx_report report[2] = {{.type = ABX_REPORT, .kind = take_byte(input) % 4U}};
    report->pid = (int32_t)take_number(input);
    report->status = (int32_t)take_number(input);
    report->idle = take_byte(input) % 2U;
    report->reaped_cpu = (int64_t)take_number(input);
    damage(input, report, sizeof *report);
    size_t length = (sizeof *report + take_byte(input)) % sizeof report;
    ABX_AUTO_FDS fds = {0};
    for (unsigned kinds = take_byte(input); kinds % 4 != 0; kinds /= 4)
        abx_fds_add(&fds, socket(kinds % 4 == 3 ? AF_UNIX : AF_INET,
                                 (kinds % 4 == 2 ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0));
    abx_send(runner, report, length, &fds, MSG_DONTWAIT);
}

static void kill_runner(struct input *input)
{
    abx_close(pick_runner(input));
}

/* The keeper hears of the job before it hears of the death. */
static void race_with_job(struct input *input)
{
    int *runner = pick_runner(input);
    start_job(input);
    abx_close(runner);
}

static void send_order(struct input *input)
{
    size_t index = take_byte(input) % MAX_JOBS;
    static const uint32_t kinds[] = {0, ABX_SIGNAL, ABX_RESIZE, ABX_KILL};
    struct abx_order order = {.type = ABX_ORDER, .kind = kinds[take_byte(input) % 4U]};
    if (index >= world.job_count)
        return;
    if (order.kind == 0)
        abx_close(&world.jobs[index].socket);
    else
        abx_send(world.jobs[index].socket, &order, sizeof order, NULL, MSG_DONTWAIT);
}

static void pass_time(struct input *input)
{
    world.now += 20 * ABX_MILLISECOND * take_byte(input);
}

static void leave_survivors(struct input *input)
{
    world.survivors = take_byte(input) % 2;
}

static void ask_for_usage(struct input *input)
{
    struct abx_usage answer;
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FDS fds = {.count = 1};
    (void)input;
    MUST(abx_socket_pair(SOCK_SEQPACKET, &ours, &fds.fd[0]) == 0);
    MUST(abx_send_note(world.control, ABX_MEASURE, &fds, MSG_DONTWAIT) == 0);
    on_control(&world.keeper, NULL);
    MUST(abx_expect(ours, ABX_USAGE, &answer, sizeof answer, NULL, MSG_DONTWAIT) == 0);
    MUST(answer.usage.cpu_time >= 0);
}

/* When the input is spent, the runners fall silent. Every job must still end, and in time. */
static void wait_out(int milliseconds)
{
    if (collect_all()) {
        shutdown(world.control, SHUT_WR);
        return;
    }
    MUST(milliseconds >= 0 && world.now - world.last_move < LONGEST_TIMEOUT + LONGEST_KILL);
    world.now += ABX_MAX(milliseconds * ABX_MILLISECOND, ABX_SECOND);
}

/* Stands in for epoll_wait: whenever the keeper has nothing to do, the others make a move. */
static int play(int events, struct epoll_event *event, int count, int milliseconds)
{
    static void (*const moves[])(struct input *) = {start_job,     send_report,  kill_runner,
                                                    send_order,    pass_time,    leave_survivors,
                                                    ask_for_usage, race_with_job};
    int ready = epoll_wait(events, event, count, 0);
    if (ready != 0)
        return ready;
    if (world.input.size == 0 || world.moves++ >= MAX_MOVES) {
        wait_out(milliseconds);
        return 0;
    }
    collect_all();
    moves[take_byte(&world.input) % ABX_COUNT(moves)](&world.input);
    world.last_move = world.now;
    return 0;
}

static void send_policy(struct input *input)
{
    static const char text[] = "\0/host\0/guest";
    static struct abx_policy policy;
    const size_t whole = offsetof(struct abx_policy, text) + sizeof text;
    struct abx_fds sources = {0};
    memset(&policy, 0, 2 * whole);
    policy.type = ABX_POLICY;
    policy.text_length = sizeof text;
    memcpy(policy.text, text, sizeof text);
    for (int left = take_byte(input) % 4; left > 0; left--) {
        policy.mounts[policy.mount_count++] = (struct abx_mount_rule){.host = 1, .guest = 7};
        abx_fds_add(&sources, world.quiet);
    }
    damage(input, &policy, whole);
    size_t length = (whole + take_number(input)) % (2 * whole);
    MUST(abx_send(world.control, &policy, length, &sources, MSG_DONTWAIT) == 0);
}

/* A real keeper leaves this to its exit. */
static void close_all(struct abx_keeper *keeper)
{
    for (struct abx_slot *slot; (slot = keeper->slots); free(slot)) {
        keeper->slots = slot->next;
        if (abx_has_errand(slot))
            abx_close(&slot->errand.socket);
        abx_close(&slot->runner.fd);
        abx_close(&slot->host.fd);
        abx_close(&slot->far_end);
    }
    abx_close(&keeper->events);
    abx_close(&fixed[CONTROL].fd);
    for (size_t i = 0; i < world.job_count; i++)
        abx_close(&world.jobs[i].socket);
    for (size_t i = 0; i < world.runner_count; i++)
        abx_close(&world.runners[i]);
    abx_close(&world.control);
    abx_close(&world.init);
    abx_close(&world.quiet);
}

static void live(struct abx_keeper *keeper)
{
    ABX_AUTO_FD owner = fcntl(world.quiet, F_DUPFD_CLOEXEC, 0);
    struct abx_heritage heritage = {.owner = owner, .spawner = world.quiet};
    struct abx_gone gone;
    sandbox_error err;
    int status = create(keeper, &heritage, &err);
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    serve(keeper);
    finish(keeper);
    abx_guest_end(&keeper->guest);
    MUST(collect_all());
    MUST(abx_expect(world.control, ABX_GONE, &gone, sizeof gone, NULL, MSG_DONTWAIT) == 0);
    check_error(gone.why.kind, &gone.why);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int before = count_descriptors();
    world = (struct world){.input = {data, size}, .now = ABX_SECOND, .init = -1};
    world.keeper = (struct abx_keeper){.events = -1, .next_patrol = ABX_NEVER};
    world.quiet = eventfd(0, EFD_CLOEXEC);
    fixed[CONTROL] = (struct abx_watch){-1, on_control, NULL};
    MUST(abx_socket_pair(SOCK_SEQPACKET, &world.control, &fixed[CONTROL].fd) == 0);
    send_policy(&world.input);
    live(&world.keeper);
    close_all(&world.keeper);
    MUST(count_descriptors() == before);
    return 0;
}
