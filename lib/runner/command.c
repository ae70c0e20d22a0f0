/* Seeing one command through: its streams, the keeper's orders, and everything that it starts. */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/processes.h"
#include "runner/launch.h"
#include "runner/plumbing.h"

#define ORPHAN_ROUND (250 * ABX_MILLISECOND)

struct command {
    const struct abx_task *task;
    struct abx_plumbing plumbing;
    struct abx_report report;
    pid_t main; /* 0 once it has ended */
    bool has_children;
    int channel, signals, listener;
    uint64_t due[ABX_STREAMS]; /* how far each stream had come when the next answers were seen */
};

static void reap(struct command *command)
{
    struct signalfd_siginfo signal;
    struct rusage usage;
    int status = 0;
    pid_t pid = 0;
    ssize_t ignored = read(command->signals, &signal, sizeof signal);
    (void)ignored;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        /* A child that asked to be traced by its parent. Let it go on without. */
        if (WIFSTOPPED(status)) {
            ptrace(PTRACE_DETACH, pid, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
            continue;
        }
        uint64_t peak = (uint64_t)usage.ru_maxrss * 1024;
        command->report.peak_memory = ABX_MAX(command->report.peak_memory, peak);
        if (pid == command->main) {
            command->report.status = status;
            command->main = 0;
        }
    }
    const struct abx_view *view = &command->task->regime->broker.view;
    command->has_children =
        pid == 0 || (view->marks && abx_has_marked(view, command->task->number));
}

/* Nothing is reaped mid-hunt, so a process that keeps forking to get away runs out of tasks. */
static void kill_everything(struct command *command)
{
    const struct abx_task *task = command->task;
    if (task->regime->deputy && command->main > 0) /* where a search is slow among busy processes */
        kill(-command->main, SIGKILL);
    while (command->has_children) {
        if (abx_kill_descendants(&task->regime->broker.view, task->number) == 0)
            reap(command);
        if (command->has_children)
            abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    }
}

static void obey(struct command *command)
{
    struct abx_order order;
    if (abx_expect(command->channel, ABX_ORDER, &order, sizeof order, NULL, 0) < 0)
        _exit(1);
    if (order.kind == ABX_KILL)
        kill_everything(command);
    else if (order.kind == ABX_RESIZE)
        abx_plumbing_resize(&command->plumbing, order.rows, order.columns);
    else if (command->main > 0)
        kill(order.kind == ABX_SIGNAL_GROUP ? -command->main : command->main, (int)order.signal);
}

static bool is_behind(const struct command *command, int stream)
{
    const struct abx_relay *relay = &command->plumbing.relays[stream];
    return relay->to >= 0 && relay->taken < command->due[stream];
}

static bool holds_answers_back(const struct command *command)
{
    return is_behind(command, SANDBOX_STDOUT) || is_behind(command, SANDBOX_STDERR);
}

/* They never overtake output. So a host that hears of a cell's end has all that it printed. */
static void pass_answers(struct command *command)
{
    struct abx_relay *relays = command->plumbing.relays;
    if (!is_behind(command, ABX_ANSWERS))
        for (int i = ABX_ANSWERS; i >= SANDBOX_STDOUT; i--)
            command->due[i] = abx_relay_written(&relays[i]);
    /* With nothing due the pipe has ended, and it takes a step to find that out. */
    if (!holds_answers_back(command))
        abx_relay_step_to(&relays[ABX_ANSWERS],
                          ABX_MAX(command->due[ABX_ANSWERS], relays[ABX_ANSWERS].taken + 1));
}

static void take_turn(struct command *command)
{
    enum {
        SIGNALS = ABX_STREAMS,
        CHANNEL,
        LISTENER,
        WATCHED
    };
    struct abx_relay *relays = command->plumbing.relays;
    struct pollfd watched[WATCHED] = {
        [SIGNALS] = {command->signals, POLLIN, 0},
        [CHANNEL] = {command->channel, POLLIN, 0},
        [LISTENER] = {command->listener, POLLIN, 0},
    };
    for (int i = 0; i < ABX_STREAMS; i++)
        watched[i] = abx_relay_wants(&relays[i]);
    if (holds_answers_back(command))
        watched[ABX_ANSWERS].fd = -1;
    /* The end of an orphan that has fallen to init isn't announced here. */
    bool blind = command->task->regime->broker.view.marks && command->main == 0;
    int ready = abx_poll(watched, WATCHED, blind ? abx_after(ORPHAN_ROUND) : ABX_NEVER);
    if (ready < 0)
        _exit(1);
    for (int i = 0; i < ABX_STANDARD_STREAMS; i++)
        if (watched[i].revents)
            abx_relay_step(&relays[i]);
    if (watched[ABX_ANSWERS].revents)
        pass_answers(command);
    if (watched[LISTENER].revents & POLLIN)
        abx_broker_serve(&command->task->regime->broker, command->listener,
                         &command->report.refused);
    else if (watched[LISTENER].revents)
        abx_close(&command->listener);
    if (watched[SIGNALS].revents || ready == 0)
        reap(command);
    if (watched[CHANNEL].revents)
        obey(command);
}

static bool is_over(const struct command *command)
{
    const struct abx_relay *relays = command->plumbing.relays;
    return !command->has_children && relays[SANDBOX_STDOUT].to < 0 && relays[SANDBOX_STDERR].to < 0;
}

static void start(struct command *command, struct abx_task *task)
{
    if (abx_plumb(&command->plumbing, task) == 0) {
        command->main = abx_launch(task, &command->plumbing, &command->listener, &command->report);
    } else {
        command->report.errnum = errno;
        command->report.stage = ABX_STAGE_PREPARE;
        abx_plumbing_close(&command->plumbing);
    }
    command->has_children = command->main > 0;
    abx_plumbing_hand_over(&command->plumbing);
    if (command->listener == ABX_LISTENER_LOST)
        kill_everything(command);
    abx_strings_free(&task->strings);
}

void abx_run_command(struct abx_task *task, int signals)
{
    struct command command = {.report = {.kind = ABX_ENDED},
                              .channel = task->channel,
                              .signals = signals,
                              .task = task,
                              .listener = -1};
    struct abx_relay *relays = command.plumbing.relays;
    start(&command, task);
    while (command.main > 0)
        take_turn(&command);

    if (task->job.interpreter) /* what its cells started is part of the state that is lost */
        kill_everything(&command);
    abx_relay_close(&relays[ABX_ANSWERS]);
    abx_relay_wind_up(&relays[SANDBOX_STDIN]);
    abx_close(&command.plumbing.signalman[1]);
    command.report.written[0] = abx_relay_wind_up(&relays[SANDBOX_STDOUT]);
    command.report.written[1] = abx_relay_wind_up(&relays[SANDBOX_STDERR]);
    command.report.idle = is_over(&command);
    abx_send_report(command.channel, command.report, -1);

    while (!is_over(&command))
        take_turn(&command);
    abx_plumbing_close(&command.plumbing);
    abx_close(&command.listener);
    if (!command.report.idle)
        abx_send_report(command.channel, (struct abx_report){.kind = ABX_IDLE}, -1);
}
