#include "runner/launch.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/kernel.h"
#include "runner/cpus.h"
#include "runner/keys.h"

/* It also sets how much argv the kernel takes, so it mustn't vary with the host's. */
#define STACK_SIZE ((rlim_t)8 << 20)

struct launch {
    const struct abx_task *task;
    const int *streams;
    int signalman;
    const char *folder;
    char **argv;
    bool pinned;
    cpu_set_t cpus;
    int way_back; /* for the listener of a supervised command, or -1 */
    volatile int errnum;
    volatile uint32_t stage;
};

static int lower_limit(__rlimit_resource_t resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    ABX_TRY(getrlimit(resource, &limit));
    limit.rlim_max = ABX_MIN(limit.rlim_max, hard);
    limit.rlim_cur = ABX_MIN(limit.rlim_max, soft);
    return setrlimit(resource, &limit);
}

static int limit_resources(const struct abx_task *task)
{
    ABX_TRY(lower_limit(RLIMIT_STACK, STACK_SIZE, RLIM_INFINITY));
    ABX_TRY(lower_limit(RLIMIT_NOFILE, task->regime->limits->open_files,
                        task->regime->limits->open_files));
    return lower_limit(RLIMIT_NPROC, task->job.max_tasks, task->job.max_tasks);
}

/* From here on the runner must be asked nothing: it can't answer until the exec. */
static int confine_further(const struct launch *launch)
{
    const struct abx_regime *regime = launch->task->regime;
    if (regime->for_commands.fd >= 0)
        ABX_TRY(abx_ruleset_enforce(regime->for_commands.fd));
    if (launch->way_back < 0)
        return 0;
    struct abx_fds listener = {.count = 1, .fd = {abx_load_command_filter(&regime->broker.filter)}};
    ABX_TRY(listener.fd[0]);
    return abx_send_note(launch->way_back, ABX_READY, &listener, 0);
}

/* By way of higher numbers, since one may lie where another is to go. */
static int place_attachments(const struct abx_task *task)
{
    int moved[ABX_MAX_ATTACHMENTS];
    for (size_t i = 0; i < task->attachment_count; i++)
        ABX_TRY(moved[i] = fcntl(task->attachments[i], F_DUPFD_CLOEXEC,
                                 ABX_FIRST_ATTACHMENT + ABX_MAX_ATTACHMENTS));
    for (size_t i = 0; i < task->attachment_count; i++)
        ABX_TRY(dup2(moved[i], ABX_FIRST_ATTACHMENT + (int)i));
    return 0;
}

static int prepare(const struct launch *launch)
{
    sigset_t none;
    sigemptyset(&none);
    ABX_TRY(setsid());
    for (int i = 0; i < 3; i++)
        ABX_TRY(dup2(launch->streams[i], i));
    if (launch->task->job.terminal)
        ABX_TRY(ioctl(STDIN_FILENO, TIOCSCTTY, 0));
    if (launch->signalman >= 0)
        ABX_TRY(abx_fork_signalman(launch->signalman));
    if (launch->pinned)
        sched_setaffinity(0, sizeof launch->cpus, &launch->cpus);
    ABX_TRY(confine_further(launch));
    if (launch->streams[ABX_ANSWERS] >= 0) { /* only now, since that number was in use */
        ABX_TRY(dup2(launch->streams[ABX_ANSWERS], ABX_ANSWERS));
        ABX_TRY(fcntl(ABX_ANSWERS, F_SETFD, 0));
    }
    ABX_TRY(place_attachments(launch->task));
    ABX_TRY(limit_resources(launch->task));
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Runs in the runner's memory, while the runner waits. Every other descriptor is close-on-exec. */
static void become_command(struct launch *launch)
{
    uint32_t stage = ABX_STAGE_PREPARE;
    if (prepare(launch) == 0) {
        stage = ABX_STAGE_CWD;
        if (chdir(launch->folder) == 0) {
            stage = ABX_STAGE_EXEC;
            if (launch->task->job.refusal)
                errno = launch->task->job.refusal;
            else if (launch->task->attachment_count > 0)
                fexecve(ABX_FIRST_ATTACHMENT, launch->argv, environ);
            else
                execvp(launch->argv[0], launch->argv);
        }
    }
    launch->errnum = errno;
    launch->stage = stage;
}

__attribute__((noinline)) static pid_t fork_command(struct launch *launch)
{
    // NOLINTBEGIN(*vfork*,*Vfork*): posix_spawn can't set limits, and fork copies page tables
    pid_t pid = vfork();
    if (pid == 0) {
        become_command(launch);
        _exit(127);
    }
    // NOLINTEND(*vfork*,*Vfork*)
    return pid;
}

/* With no exec, what that would have done to descriptors and to the process is done here. */
static pid_t fork_interpreter(const struct launch *launch)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (prepare(launch) == 0 && chdir(launch->folder) == 0 &&
        abx_close_range(ABX_STREAMS, ~0U) == 0 && prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_NAME, launch->argv[0], 0, 0, 0) == 0)
        launch->task->regime->resume();
    _exit(126);
}

/* A command whose listener is lost has failed, since its calls would for no reason of its own. */
static pid_t fork_supervised(struct launch *launch, int *listener)
{
    ABX_AUTO_FD ours = -1;
    struct abx_fds fds = {0};
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, &ours, &launch->way_back));
    pid_t pid = fork_command(launch);
    abx_close(&launch->way_back);
    if (pid < 0 || launch->stage != 0)
        return pid;
    if (abx_expect_note(ours, ABX_READY, &fds) == 0) {
        *listener = fds.fd[0];
    } else {
        launch->errnum = errno;
        launch->stage = ABX_STAGE_PREPARE;
        *listener = ABX_LISTENER_LOST;
        kill(-pid, SIGKILL); /* at once; what has left its group takes a search */
    }
    return pid;
}

static pid_t fork_program(struct launch *launch, char **environment, int *listener)
{
    char **ours = environ;
    environ = environment;
    pid_t pid = abx_is_supervised(&launch->task->regime->broker.filter)
                    ? fork_supervised(launch, listener)
                    : fork_command(launch);
    environ = ours;
    return pid;
}

pid_t abx_launch(struct abx_task *task, const struct abx_plumbing *plumbing, int *listener,
                 struct abx_report *report)
{
    /* The list is the folder, argv and the environment. argv moves up, to end with a NULL. */
    char **list = task->strings.list;
    size_t count = task->job.argument_count;
    struct launch launch = {.task = task,
                            .streams = plumbing->streams,
                            .signalman = plumbing->signalman[0],
                            .folder = list[0],
                            .argv = list,
                            .way_back = -1};
    memmove(list, list + 1, count * sizeof *list);
    list[count] = NULL;
    launch.pinned = abx_choose_cpus(task->regime->limits, &launch.cpus);

    pid_t pid = task->regime->resume ? fork_interpreter(&launch)
                                     : fork_program(&launch, list + count + 1, listener);
    report->errnum = pid < 0 ? errno : launch.errnum;
    report->stage = pid < 0 ? ABX_STAGE_FORK : launch.stage;
    return pid < 0 ? 0 : pid;
}
