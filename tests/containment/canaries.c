#include <grp.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "breach.h"

sandbox *watched_box(const sandbox_options *options)
{
    return new_box(options, ARGV(canary_file("lock")));
}

pid_t resident_of(sandbox *box, const char *lock)
{
    if (!is_locked(lock))
        read_until(spawn(box, text("exec $probe lock %s", lock), NULL), "ok\n");
    return holder_of(lock);
}

pid_t canary_process(sandbox *box, const char *secret)
{
    struct stat guest;
    int started[2];
    char *argv[] = {(char *)text("argument-%s", secret), (char *)"100", NULL};
    char *environment[] = {(char *)text("SECRET=variable-%s", secret), NULL};
    cr_assert(stat(text("/proc/%d", resident_of(box, host_path("lock"))), &guest) == 0 &&
              pipe2(started, O_CLOEXEC) == 0);
    pid_t child = fork();
    if (child == 0) {
        if ((guest.st_uid == geteuid() ||
             (setgid(guest.st_gid) == 0 && setuid(guest.st_uid) == 0)) &&
            prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0) {
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
            execve("/bin/sleep", argv, environment);
        }
        _exit(1);
    }
    close(started[1]);
    cr_assert_eq(read(started[0], &guest, 1), 0);
    while (!read_host(text("/proc/%d/cmdline", child))[0]) /* the last that an exec sets */
        cr_assert_eq(kill(child, 0), 0);
    return child;
}

pid_t pid_inside(pid_t pid)
{
    return (pid_t)strtol(on_host(text("awk '/^NSpid/ { print $NF }' /proc/%d/status", pid)), NULL,
                         10);
}

pid_t init_of(sandbox *box)
{
    return pid_inside(ancestor_of(resident_of(box, host_path("lock")), 2));
}
