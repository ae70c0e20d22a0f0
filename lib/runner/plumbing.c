#include "runner/plumbing.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "runner/keys.h"

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

/* Takes `inside`, and the task's socket for this stream if it has one. */
static int connect_relay(struct abx_plumbing *plumbing, struct abx_task *task, int index,
                         int inside)
{
    int socket = abx_take_fd(&task->sockets[index]);
    struct abx_relay *relay = &plumbing->relays[index];
    relay->inbound = index == SANDBOX_STDIN;
    relay->from = relay->inbound ? socket : inside;
    relay->to = relay->inbound ? inside : socket;
    relay->terminal = task->job.terminal;
    relay->allowance = UINT64_MAX;
    ABX_TRY(fcntl(inside, F_SETFL, O_NONBLOCK));
    return socket < 0 ? 0 : fcntl(socket, F_SETFL, O_NONBLOCK);
}

/* Real pipes, since programs reopen /dev/stdout, which a socket doesn't allow. */
static int plumb_pipes(struct abx_plumbing *plumbing, struct abx_task *task)
{
    for (int i = 0; i < (task->job.interpreter ? ABX_STREAMS : ABX_STANDARD_STREAMS); i++) {
        int ends[2];
        if (i == SANDBOX_STDERR && task->job.merge) {
            ABX_TRY(plumbing->streams[i] = copy_of(plumbing->streams[SANDBOX_STDOUT]));
        } else if (task->sockets[i] < 0) {
            ABX_TRY(plumbing->streams[i] = open("/dev/null", O_RDWR | O_CLOEXEC));
        } else {
            ABX_TRY(pipe2(ends, O_CLOEXEC));
            plumbing->streams[i] = ends[i != SANDBOX_STDIN];
            ABX_TRY(connect_relay(plumbing, task, i, ends[i == SANDBOX_STDIN]));
        }
    }
    return 0;
}

/* gVisor can open it only by name. */
static int open_follower(int terminal, int flags)
{
    char path[32];
    unsigned number = 0;
    int follower = ioctl(terminal, TIOCGPTPEER, flags);
    if (follower >= 0 || errno != ENOTTY)
        return follower;
    ABX_TRY(ioctl(terminal, TIOCGPTN, &number));
    (void)snprintf(path, sizeof path, "/dev/pts/%u", number);
    return open(path, flags);
}

static int plumb_terminal(struct abx_plumbing *plumbing, struct abx_task *task)
{
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    ABX_TRY(plumbing->terminal = open("/dev/ptmx", flags));
    ABX_TRY(ioctl(plumbing->terminal, TIOCSPTLCK, &(int){0}));
    ABX_TRY(plumbing->follower = open_follower(plumbing->terminal, flags));
    /* So that /dev/stdout can be opened. The rule is for this terminal, not for a later one of its
     * name. */
    if (task->regime->broker.filter.in_place)
        ABX_TRY(abx_ruleset_allow(&task->regime->for_commands, plumbing->follower, ABX_DEVICE));
    abx_plumbing_resize(plumbing, task->job.rows, task->job.columns);
    if (task->regime->broker.view.marks) {
        ABX_TRY(pipe2(plumbing->signalman, O_CLOEXEC));
        ABX_TRY(fcntl(plumbing->signalman[1], F_SETFL, O_NONBLOCK));
        plumbing->relays[SANDBOX_STDIN].signalman = plumbing->signalman[1];
    }
    for (int i = 0; i < 3; i++)
        ABX_TRY(plumbing->streams[i] = copy_of(plumbing->follower));
    if (task->sockets[SANDBOX_STDIN] >= 0)
        ABX_TRY(connect_relay(plumbing, task, SANDBOX_STDIN, copy_of(plumbing->terminal)));
    return connect_relay(plumbing, task, SANDBOX_STDOUT, copy_of(plumbing->terminal));
}

int abx_plumb(struct abx_plumbing *plumbing, struct abx_task *task)
{
    plumbing->terminal = plumbing->follower = plumbing->signalman[0] = plumbing->signalman[1] = -1;
    for (int i = 0; i < ABX_STREAMS; i++) {
        plumbing->relays[i] = ABX_FINISHED_RELAY;
        plumbing->streams[i] = -1;
    }
    return task->job.terminal ? plumb_terminal(plumbing, task) : plumb_pipes(plumbing, task);
}

void abx_plumbing_hand_over(struct abx_plumbing *plumbing)
{
    for (int i = 0; i < ABX_STREAMS; i++)
        abx_close(&plumbing->streams[i]);
    abx_close(&plumbing->signalman[0]);
}

void abx_plumbing_resize(const struct abx_plumbing *plumbing, uint32_t rows, uint32_t columns)
{
    struct winsize size = {.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    ioctl(plumbing->terminal, TIOCSWINSZ, &size);
    abx_order_signal(plumbing->signalman[1], SIGWINCH);
}

void abx_plumbing_close(struct abx_plumbing *plumbing)
{
    abx_plumbing_hand_over(plumbing);
    for (int i = 0; i < ABX_STREAMS; i++)
        abx_relay_close(&plumbing->relays[i]);
    abx_close(&plumbing->terminal);
    abx_close(&plumbing->follower);
    abx_close(&plumbing->signalman[1]);
}
