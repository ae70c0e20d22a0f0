#include "cgroup/scope.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"

#define BUSCTL "/usr/bin/busctl"
#define PATIENCE (5 * ABX_SECOND)

static int decline(void)
{
    errno = ENOTSUP;
    return -1;
}

/* To a manager outside this PID namespace, whose pid reads as 0, ours would name a stranger. */
static int check_manager(const struct sockaddr_un *bus)
{
    struct ucred peer;
    ABX_AUTO_FD line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    ABX_TRY(line);
    ABX_TRY(connect(line, (const struct sockaddr *)bus, sizeof *bus));
    ABX_TRY(getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
    return peer.pid > 0 && peer.uid == geteuid() ? 0 : decline();
}

/* busctl and not systemd-run, which can put only itself in a scope and would have to exec us anew.
 */
__attribute__((noreturn)) static void become_request(const char *bus, const char *name, pid_t pid)
{
    char address[160];
    char number[16];
    (void)snprintf(address, sizeof address, "--address=unix:path=%s", bus);
    (void)snprintf(number, sizeof number, "%d", (int)pid);
    /* clang-format off */
    const char *argv[] = {
        "busctl", address, "call",
        "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
        "StartTransientUnit", "ssa(sv)a(sa(sv))", name, "fail",
        "4",
        "Description", "s", "libagentbox sandboxes",
        "PIDs", "au", "1", number,
        "Delegate", "b", "true",
        "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    if (dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 && abx_close_others(NULL, 0) == 0)
        execve(BUSCTL, (char *const *)argv, (char *[]){NULL});
    _exit(1);
}

static int request(const char *bus, const char *name, int64_t deadline)
{
    int status = 0;
    pid_t self = getpid();
    pid_t child = fork();
    ABX_TRY(child);
    if (child == 0)
        become_request(bus, name, self);

    ABX_AUTO_FD ending = abx_pidfd_open(child);
    int errnum = ending < 0 ? errno : ENOTSUP;
    if (ending < 0 || abx_poll_one(ending, POLLIN, deadline) <= 0)
        kill(child, SIGKILL);
    ABX_TRY(waitpid(child, &status, 0));
    errno = errnum;
    return status == 0 ? 0 : -1;
}

/* The answer says only that the job is queued. */
static int await_move(const char *name, int64_t deadline)
{
    char text[8192];
    do {
        ABX_TRY(abx_read_text_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof text));
        if (strstr(text, name))
            return 0;
        abx_poll(NULL, 0, abx_after(ABX_MILLISECOND));
    } while (abx_now() < deadline);
    return decline();
}

int abx_enter_scope(void)
{
    char name[64];
    struct sockaddr_un bus = {AF_UNIX};
    int64_t deadline = abx_after(PATIENCE);
    (void)snprintf(bus.sun_path, sizeof bus.sun_path, "/run/user/%u/bus", (unsigned)geteuid());
    (void)snprintf(name, sizeof name, "agentbox-%d-%llx.scope", (int)getpid(),
                   (unsigned long long)deadline);
    ABX_TRY(check_manager(&bus));
    ABX_TRY(request(bus.sun_path, name, deadline));
    return await_move(name, deadline);
}
