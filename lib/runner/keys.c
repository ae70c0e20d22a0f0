#include "runner/keys.h"

#include <signal.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"

static pid_t fork_bare(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
}

__attribute__((noreturn)) static void pass_on_signals(int orders)
{
    setpgid(0, 0);
    abx_close_others(&orders, 1);
    for (char signal = 0; read(orders, &signal, 1) == 1;) {
        pid_t front = tcgetpgrp(STDIN_FILENO);
        if (front > 1)
            kill(-front, signal);
    }
    _exit(0);
}

/*
 * It is orphaned, so that the command finds no child that it didn't start. With CLONE_PARENT, a
 * current gVisor would put it in the runner's session, and crash when it asked who is in front.
 */
int abx_fork_signalman(int orders)
{
    int status = 0;
    pid_t middle = fork_bare();
    ABX_TRY(middle);
    if (middle == 0) {
        pid_t signalman = fork_bare();
        if (signalman == 0)
            pass_on_signals(orders);
        _exit(signalman < 0 ? errno : 0);
    }
    ABX_TRY(waitpid(middle, &status, 0));
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno == 0 ? 0 : -1;
}

void abx_order_signal(int orders, int signal)
{
    if (orders >= 0)
        abx_write_all(orders, &(char){(char)signal}, 1);
}

size_t abx_take_keys(int terminal, int orders, char *typed, size_t length)
{
    struct termios modes;
    size_t left = 0;
    if (orders < 0 || tcgetattr(terminal, &modes) < 0 || !(modes.c_lflag & ISIG))
        return length;
    for (size_t i = 0; i < length; i++) {
        cc_t key = (cc_t)typed[i];
        int signal = key == _POSIX_VDISABLE     ? 0
                     : key == modes.c_cc[VINTR] ? SIGINT
                     : key == modes.c_cc[VQUIT] ? SIGQUIT
                     : key == modes.c_cc[VSUSP] ? SIGTSTP
                                                : 0;
        if (signal)
            abx_order_signal(orders, signal);
        else
            typed[left++] = typed[i];
    }
    return left;
}
