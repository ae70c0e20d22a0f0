#include "init/serve.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/processes.h"
#include "init/balance.h"
#include "init/blueprint.h"
#include "runner/runner.h"

/* init holds each runner's channel too, so the keeper hears of a death only after the clean-up. */
struct runner {
    pid_t pid;
    int number; /* in /proc */
    int channel;
};

struct roster {
    struct abx_buffer memory;
    struct runner *list;
    size_t count;
    int score;
    const struct abx_regime *regime;
};

/* The score is lent for the moment of the fork, since a runner can't reach its own. */
static pid_t fork_as_likelier_victim(int score, const struct abx_limits *limits)
{
    char own[16];
    if (score < 0)
        return fork();
    ABX_TRY(abx_read_text(score, own, sizeof own));
    ABX_TRY(dprintf(score, "%ld",
                    ABX_MIN(strtol(own, NULL, 10) + abx_runner_oom_points(limits), 1000)));
    pid_t pid = fork();
    int errnum = errno;
    if (pid != 0)
        abx_write_all(score, own, strlen(own));
    errno = errnum;
    return pid;
}

static void report_failed_birth(int channel)
{
    struct abx_report failure = {.type = ABX_REPORT, .kind = ABX_BORN, .errnum = errno};
    abx_send(channel, &failure, sizeof failure, NULL, MSG_DONTWAIT);
}

static void fork_runner(struct roster *roster, int channel)
{
    const struct abx_regime *regime = roster->regime;
    roster->memory.length = roster->count * sizeof(struct runner);
    pid_t pid = abx_buffer_reserve(&roster->memory, sizeof(struct runner))
                    ? fork_as_likelier_victim(roster->score, regime->limits)
                    : -1;
    if (pid == 0) {
        if (!regime->deputy || regime->deputy->become_guest(regime) == 0)
            abx_runner_main(channel, regime);
        else
            report_failed_birth(channel);
        _exit(0);
    }
    roster->list = (struct runner *)(void *)roster->memory.data;
    if (pid > 0) {
        int number = regime->broker.view.init == 1 ? pid : abx_number_in_proc(pid);
        roster->list[roster->count++] = (struct runner){pid, number, channel};
        return;
    }
    report_failed_birth(channel);
    close(channel);
}

static struct runner *find_runner(const struct roster *roster, pid_t pid)
{
    for (size_t i = 0; i < roster->count; i++)
        if (roster->list[i].pid == pid)
            return &roster->list[i];
    return NULL;
}

/*
 * Kills whatever has no runner above it, and returns whether any was still alive. Nothing is reaped
 * meanwhile, so a process that keeps forking to get away runs into the task limit.
 */
static bool kill_orphans(const struct roster *roster)
{
    const struct abx_view *view = &roster->regime->broker.view;
    ABX_AUTO_PROCESSES all = {0};
    bool found = abx_processes_read(view, &all) < 0;
    int outsider = roster->regime->deputy ? roster->regime->deputy->bridge : 0;
    for (size_t i = 0; i < all.count; i++)
        if (all.list[i].alive && abx_came_from_outside(&all.list[i], view->init))
            outsider = all.list[i].pid;
    for (size_t i = 0; i < all.count; i++) {
        bool orphan = all.list[i].branch != 0 && all.list[i].branch != outsider;
        for (size_t runner = 0; orphan && runner < roster->count; runner++)
            orphan = roster->list[runner].number != all.list[i].branch;
        found |= orphan && abx_process_stamp_out(view, &all.list[i]);
    }
    return found;
}

static void bury(struct roster *roster, pid_t pid, int status)
{
    struct runner *runner = find_runner(roster, pid);
    int channel = runner ? runner->channel : -1;
    if (runner)
        *runner = roster->list[--roster->count];
    /* A runner leaves of its own accord only when it has no children. The death of an orphan calls
     * for another look, since it may have forked as it was sought. */
    bool marks = roster->regime->broker.view.marks;
    while ((marks ? runner != NULL : !runner || status != 0) && kill_orphans(roster))
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    abx_close(&channel);
}

static void tend_children(struct roster *roster, int signals)
{
    struct signalfd_siginfo signal;
    int status = 0;
    if (read(signals, &signal, sizeof signal) < 0)
        return;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (!WIFSTOPPED(status))
            bury(roster, pid, status);
        else if (find_runner(roster, pid))
            kill(pid, SIGCONT);
        else if (!roster->regime->broker.view.marks) /* where it may be a live runner's */
            kill(pid, SIGKILL);
    }
}

static bool obey_keeper(struct roster *roster, int channel)
{
    struct abx_inquiry note;
    ABX_AUTO_FDS fds = {0};
    ssize_t length = abx_receive(channel, &note, sizeof note, &fds, 0);
    if (length <= 0)
        return length < 0 && errno == EMFILE;
    if (note.type == ABX_FORK && fds.count == 1)
        fork_runner(roster, abx_take_fd(&fds.fd[0]));
    if (note.type == ABX_INQUIRY && roster->regime->deputy)
        roster->regime->deputy->answer(channel, &note);
    if (note.type == ABX_BALANCE)
        abx_balance(roster->regime->limits, &roster->regime->broker.view);
    return true;
}

/* SIGCHLD is the one signal that is blocked. The kernel drops any other that the guest sends. */
void abx_serve(int channel, int score, const struct abx_regime *regime)
{
    struct roster roster = {.score = score, .regime = regime};
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    ABX_AUTO_FD signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);

    struct pollfd watched[] = {{channel, POLLIN, 0}, {signals, POLLIN, 0}};
    while (signals >= 0 && abx_poll(watched, ABX_COUNT(watched), ABX_NEVER) > 0) {
        if (watched[1].revents)
            tend_children(&roster, signals);
        if (watched[0].revents && !obey_keeper(&roster, channel))
            break;
    }
    abx_buffer_free(&roster.memory);
}
