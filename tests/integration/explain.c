/* The `explain` option. */
#include <linux/seccomp.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "support.h"

SUITE(explain);

static const char *attempts(void)
{
    return text("$probe call %d; $probe call %d 999; $probe call %d %d; $probe threads 1",
                SYS_mount, SYS_io_uring_enter, SYS_socket, AF_PACKET);
}

Test(explain, names_each_refused_call_and_leaves_its_answer_alone)
{
    sandbox *box = new_box(OPTIONS(.explain = 1), NULL);
    const sandbox_result *quiet = sh(new_box(NULL, NULL), attempts());
    const sandbox_result *told = sh(box, attempts());
    SAME(quiet->out.data, "EPERM\nENOSYS\nEAFNOSUPPORT\n1\n");
    SAME(told->out.data, quiet->out.data);
    cr_assert_null(quiet->refused_calls[0]);
    SAME(quiet->message, "exited with status 0");

    const char *const *calls = told->refused_calls;
    cr_assert(calls[0] && calls[1] && calls[2] && !calls[3], "%s", told->message);
    HAS(told->message, text("refused the system calls %s, %s, %s (the only sockets", calls[0],
                            calls[1], calls[2]));
    HAS(told->message, "mount");
    HAS(told->message, "io_uring_enter");
    cr_assert_null(sh(box, "echo fine")->refused_calls[0]);
}

Test(explain, keeps_what_it_saw_before_a_timeout_and_names_the_limit)
{
    sandbox_job *job = spawn(new_box(OPTIONS(.explain = 1), NULL),
                             text("$probe call %d; sleep 60", SYS_chroot), COMMAND(.timeout = 3));
    HAS(finish(job)->message, "(raise timeout); the sandbox refused the system call chroot (");
}

Test(explain, still_answers_a_daemon_and_lets_no_guest_take_its_place)
{
    sandbox *box = new_box(OPTIONS(.explain = 1), NULL);
    cr_assert(
        sh(box, text("mkfifo go done; (read x < go; $probe call %d > done) &", SYS_mount))->ok);
    SAME(inside(box, "echo > go; cat done"), "EPERM\n");
    const char *listen = text("$probe call %d %d %lu 0", SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                              SECCOMP_FILTER_FLAG_NEW_LISTENER);
    SAME(on_host(listen), "EFAULT\n");
    SAME(inside(box, listen), "EPERM\n");
}
