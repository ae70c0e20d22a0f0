#include "runner/keys.h"

#include <sched.h>
#include <signal.h>
#include <termios.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"

/* It is the runner's child, so that the command finds none that it didn't start. */
int abx_fork_signalman(int orders)
{
    long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid != 0)
        return pid < 0 ? -1 : 0;
    setpgid(0, 0);
    abx_close_others(&orders, 1);
    for (char signal = 0; read(orders, &signal, 1) == 1;) {
        pid_t front = tcgetpgrp(STDIN_FILENO);
        if (front > 1)
            kill(-front, signal);
    }
    _exit(0);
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
