#include "runner/runner.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "runner/task.h"

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * ABX_SECOND + time.tv_usec * 1000;
}

/* What a command inherits from its runner, and what the guest can change from outside. */
struct heritage {
    struct rlimit limits[RLIM_NLIMITS];
    cpu_set_t cpus;
    int nice, policy;
};

static struct heritage at_birth;

static void read_heritage(struct heritage *heritage)
{
    *heritage =
        (struct heritage){.nice = getpriority(PRIO_PROCESS, 0), .policy = sched_getscheduler(0)};
    sched_getaffinity(0, sizeof heritage->cpus, &heritage->cpus);
    for (unsigned i = 0; i < RLIM_NLIMITS; i++)
        getrlimit(i, &heritage->limits[i]);
}

static bool is_spoiled(void)
{
    struct heritage now;
    read_heritage(&now);
    return memcmp(&now, &at_birth, sizeof now) != 0;
}

static void send_report(int channel, struct abx_report report, int socket)
{
    struct rusage children = {0};
    struct abx_fds fds = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    report.type = ABX_REPORT;
    report.reaped_cpu = nanoseconds(children.ru_utime) + nanoseconds(children.ru_stime);
    abx_fds_add(&fds, socket);
    if (abx_send(channel, &report, sizeof report, &fds, 0) == 0)
        return;
    report.errnum = errno;
    if (socket < 0 || abx_send(channel, &report, sizeof report, NULL, 0) < 0)
        _exit(1);
}

/* A runner that one command has tampered with leaves, rather than offer itself to the next. */
void abx_send_report(int channel, struct abx_report report, int socket)
{
    bool retiring = (report.idle || report.kind == ABX_IDLE) && is_spoiled();
    report.idle &= !retiring;
    if (!retiring || report.kind != ABX_IDLE)
        send_report(channel, report, socket);
    if (retiring)
        _exit(0);
}

static int unpack(struct abx_task *task, struct abx_fds *fds)
{
    size_t next = 1;
    for (size_t i = 0; i < ABX_COUNT(task->sockets); i++)
        if ((task->job.streams >> i & 1) && next < fds->count)
            task->sockets[i] = abx_take_fd(&fds->fd[next++]);
    while (next < fds->count && task->attachment_count < ABX_MAX_ATTACHMENTS)
        task->attachments[task->attachment_count++] = abx_take_fd(&fds->fd[next++]);
    ABX_TRY(abx_strings_read(fds->fd[0], &task->strings));
    abx_fds_close(fds);
    errno = ETIMEDOUT;
    if (abx_now() >= task->job.deadline)
        return -1;
    errno = EBADMSG;
    return task->strings.count >= 2 && task->job.argument_count < task->strings.count ? 0 : -1;
}

static void do_job(struct abx_task *task, struct abx_fds *fds, int signals)
{
    struct abx_report report = {.kind = ABX_ENDED, .idle = true};
    ABX_AUTO_FD socket = -1;
    bool reported = false;
    if (unpack(task, fds) < 0) {
        report.errnum = errno;
        report.stage = ABX_STAGE_PREPARE;
    } else if (task->job.action == ABX_RUN) {
        abx_run_command(task, signals);
        reported = true;
    } else if (task->job.action == SANDBOX_ACTION_CONNECT) {
        socket = abx_connect_port(task->job.port);
        report.errnum = socket < 0 ? errno : 0;
    } else {
        report.errnum = abx_serve_file(task);
    }

    for (size_t i = 0; i < ABX_COUNT(task->sockets); i++)
        abx_close(&task->sockets[i]);
    for (size_t i = 0; i < task->attachment_count; i++)
        abx_close(&task->attachments[i]);
    abx_strings_free(&task->strings);
    if (!reported)
        abx_send_report(task->channel, report, socket);
}

/* Returns a descriptor that announces children's ends. No other signal gets through. */
static int settle(int channel, const struct abx_regime *regime)
{
    const int kept[] = {channel, regime->broker.view.proc, regime->for_commands.fd};
    sigset_t signals;
    sigfillset(&signals);
    ABX_TRY(sigprocmask(SIG_SETMASK, &signals, NULL));
    if (regime->for_runners.fd >= 0)
        ABX_TRY(abx_ruleset_enforce(regime->for_runners.fd));
    ABX_TRY(abx_close_others(kept, ABX_COUNT(kept)));
    if (!regime->broker.view.marks)
        ABX_TRY(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
    ABX_TRY(prctl(PR_SET_NAME, "runner", 0, 0, 0));
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

void abx_runner_main(int channel, const struct abx_regime *regime)
{
    ABX_AUTO_FD signals = settle(channel, regime);
    int number = regime->broker.view.init == 1 ? getpid() : abx_number_in_proc(getpid());
    if (signals < 0 || number < 0)
        return;
    read_heritage(&at_birth);
    abx_send_report(channel, (struct abx_report){.kind = ABX_BORN, .pid = number}, -1);
    for (;;) {
        struct abx_task task = {
            .sockets = {-1, -1, -1, -1}, .regime = regime, .number = number, .channel = channel};
        ABX_AUTO_FDS fds = {0};
        ssize_t length = abx_receive(channel, &task.job, sizeof task.job, &fds, 0);
        if (length <= 0)
            return;
        /* Anything else is an order that came too late for the last job. */
        if (length == sizeof task.job && task.job.type == ABX_JOB && fds.count > 0)
            do_job(&task, &fds, signals);
    }
}
