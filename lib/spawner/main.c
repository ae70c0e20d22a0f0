/*
 * The helper program. It starts as the spawner: one small process for each host process, which
 * forks a keeper for each sandbox and does nothing else, so that it never keeps anyone waiting.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "build_id.h"
#include "keeper/keeper.h"
#include "spawner/detach.h"

struct spawner {
    int link, signals;
    int children;
    struct ucred host;
    struct abx_heritage heritage;
};

/* In a child, since a cgroup that is still emptying has to be waited for. */
static void start_sweeper(struct spawner *spawner)
{
    pid_t child = spawner->heritage.home.version ? fork() : -1;
    spawner->children += child > 0;
    if (child != 0)
        return;
    abx_close(&spawner->link);
    for (int tries = 0; tries < 500 && abx_cgroup_sweep(&spawner->heritage.home) > 0; tries++)
        abx_poll(NULL, 0, abx_after(20 * ABX_MILLISECOND));
    _exit(0);
}

static void start_keeper(struct spawner *spawner, int control)
{
    pid_t child = fork();
    if (child == 0) {
        abx_close(&spawner->link);
        abx_close(&spawner->signals);
        abx_keeper_main(control, &spawner->heritage);
        _exit(0);
    }
    spawner->children += child > 0;
    if (child < 0) {
        struct abx_ready refusal = {.type = ABX_READY};
        abx_describe_errno(&refusal.error, 0, "spawner", "start the sandbox's keeper");
        abx_send(control, &refusal, sizeof refusal, NULL, MSG_DONTWAIT);
    }
}

static void serve_host(struct spawner *spawner)
{
    ABX_AUTO_FDS fds = {0};
    if (abx_expect_note(spawner->link, ABX_CREATE, &fds) < 0) {
        if (errno != EMFILE)
            abx_close(&spawner->link);
        return;
    }
    /* A forked child of the host, or a host that has dropped its rights, may hold the link too. */
    if (fds.count == 1 && memcmp(&fds.sender, &spawner->host, sizeof fds.sender) == 0)
        start_keeper(spawner, fds.fd[0]);
}

static void reap(struct spawner *spawner)
{
    struct signalfd_siginfo signal;
    bool crashed = false;
    int status = 0;
    if (read(spawner->signals, &signal, sizeof signal) < 0)
        return;
    for (; waitpid(-1, &status, WNOHANG) > 0; spawner->children--)
        crashed |= status != 0;
    if (crashed)
        start_sweeper(spawner);
}

static void serve(struct spawner *spawner)
{
    while (spawner->link >= 0 || spawner->children > 0) {
        struct pollfd watched[] = {
            {spawner->link, POLLIN, 0},
            {spawner->signals, POLLIN, 0},
            {spawner->link >= 0 ? spawner->heritage.owner : -1, POLLIN, 0},
        };
        if (abx_poll(watched, ABX_COUNT(watched), ABX_NEVER) < 0)
            return;
        if (watched[0].revents)
            serve_host(spawner);
        if (watched[1].revents)
            reap(spawner);
        if (watched[2].revents)
            abx_close(&spawner->link);
    }
}

static int settle(struct spawner *spawner)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    ABX_TRY(sigprocmask(SIG_SETMASK, &child, NULL));
    ABX_TRY(spawner->signals = signalfd(-1, &child, SFD_CLOEXEC));
    ABX_TRY(spawner->heritage.spawner = abx_pidfd_open(getpid()));
    ABX_TRY(setsockopt(spawner->link, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    ABX_TRY(abx_cgroup_find_home(&spawner->heritage.home));
    return prctl(PR_SET_NAME, "agentbox-spawn", 0, 0, 0);
}

int main(void)
{
    struct abx_hello hello;
    struct abx_fds owner = {0};
    struct spawner spawner = {.link = ABX_LINK_FD, .host = {getppid(), geteuid(), getegid()}};
    if (abx_close_range(ABX_LINK_FD + 1, ~0U) < 0 ||
        abx_expect(spawner.link, ABX_HELLO, &hello, sizeof hello, &owner, MSG_DONTWAIT) < 0 ||
        owner.count != 1) {
        (void)fputs("agentbox-helper: only libagentbox starts this program\n", stderr);
        return 2;
    }

    struct abx_hello answer = {ABX_HELLO, ABX_BUILD_ID, 0};
    bool same_build = strncmp(hello.build, answer.build, sizeof answer.build) == 0;
    if (same_build && (abx_detach(&owner.fd[0], hello.capabilities) < 0 || settle(&spawner) < 0))
        _exit(1);
    if (abx_send(spawner.link, &answer, sizeof answer, NULL, 0) < 0 || !same_build)
        _exit(1);
    spawner.heritage.owner = owner.fd[0];
    start_sweeper(&spawner);
    serve(&spawner);
    _exit(0);
}
