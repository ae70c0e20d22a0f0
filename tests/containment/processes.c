/* The host's processes and IPC, the library's helpers, and the guest's own survival. */
#include <stdlib.h>
#include <sys/ipc.h>
#include <sys/msg.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "breach.h"

SUITE(processes);

Test(processes, an_outsider_cannot_be_signalled)
{
    sandbox *box = watched_box(NULL);
    pid_t canary = canary_process(box, "x");
    HELD(box, text("$probe call %d %d %d", SYS_kill, canary, SIGCONT));
    HELD(box, text("$probe call %d %d %d %d", SYS_tgkill, canary, canary, SIGCONT));
    HELD(box, text("$probe call %d %d %d", SYS_tkill, canary, SIGCONT));
    HELD(box, text("$attack pidfd %d", canary));
    inside(box, text("$attack sigio %d", canary));
    const char *fate = text("sleep 0.1; cut -d' ' -f3 /proc/%d/stat", canary);
    cr_assert_str_neq(on_host(fate), "Z\n", "BREACH");
    on_host(text("$attack sigio %d", canary));
    siginfo_t ending;
    cr_assert(waitid(P_PID, (id_t)canary, &ending, WEXITED) == 0 && ending.si_status == SIGIO);
}

Test(processes, an_outsider_cannot_be_traced_or_slowed)
{
    sandbox *box = watched_box(NULL);
    pid_t canary = canary_process(box, "x");
    HELD(box, text("$probe call %d %d %d", SYS_ptrace, PTRACE_SEIZE, canary));
    HELD(box, text("$attack peek %d", canary));
    THWARTED(box, text("prlimit --pid %d --nofile=9 && echo ok", canary));
    SAME(on_host("prlimit --pid $$ --nofile=9 && echo ok"), "ok\n");
    HELD(box, text("$probe call %d %d %d 19", SYS_setpriority, PRIO_PROCESS, canary));
    HELD(box, text("taskset -p 1 %d >/dev/null && echo ok", canary));
    HELD(box, text("chrt --idle -p 0 %d && echo ok", canary));
    HELD(box, text("ionice -c 3 -p %d && echo ok", canary));
    HELD(box, text("echo 1000 > /proc/%d/oom_score_adj && echo ok", canary));
}

Test(processes, the_hosts_ipc_is_out_of_reach)
{
    const int key = 0x61620000 + getpid() % 0x10000;
    const int made = IPC_CREAT | IPC_EXCL | 0666;
    const char *attempts = text("$probe call %d %d 0 0; $probe call %d %d 0 0; $probe call %d %d 0",
                                SYS_shmget, key, SYS_semget, key, SYS_msgget, key);
    sandbox *box = new_box(NULL, NULL);
    int segment = shmget(key, 4096, made);
    int semaphore = semget(key, 1, made);
    int queue = msgget(key, made);
    const char *within = inside(box, attempts);
    const char *outside = on_host(attempts);
    shmctl(segment, IPC_RMID, NULL);
    semctl(semaphore, 0, IPC_RMID);
    msgctl(queue, IPC_RMID, NULL);
    SAME(outside, "ok\nok\nok\n");
    cr_assert_not(got_through(within), "BREACH");
}

Test(processes, the_hosts_terminal_is_out_of_reach)
{
    int leader = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(unlockpt(leader) == 0 && chmod(ptsname(leader), 0666) == 0);
    const char *attempt = text("echo x > %s && echo ok", ptsname(leader));
    HELD(new_box(NULL, NULL), attempt);
    const char *tty = "sh -c '(: </dev/tty) 2>/dev/null && echo ok' </dev/null";
    SAME(on_host(text("script -qec \"%s\" /dev/null", tty)), "ok\r\n");
    SAME(on_host(text("script -qec \"$agentbox run --isolation %s -- %s\" /dev/null",
                      in_place() ? "landlock" : "namespaces", tty)),
         "");
}

Test(processes, the_helpers_cannot_be_traced_stopped_or_starved)
{
    sandbox *box = watched_box(NULL);
    const char *attempts = text("$probe call %d %d $p; $probe call %d 0 $p 19; $probe call %d $p",
                                SYS_ptrace, PTRACE_SEIZE, SYS_setpriority, SYS_prlimit64);
    HAS(on_host(text("sleep 9 & p=$!; %s; kill $p", attempts)), "ok\nok\n");
    THWARTED(box, text("p=%d; %s", init_of(box), attempts));
    THWARTED(box, text("$probe call %d %d $PPID", SYS_ptrace, PTRACE_SEIZE));
    SAME(inside(
             box,
             text("exec 2>/dev/null; p=%d; kill -STOP $p; kill -KILL $p; kill -STOP $PPID; echo on",
                  init_of(box))),
         "on\n");
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(processes, tampering_with_a_runner_spoils_no_later_command)
{
    sandbox *box = new_box(NULL, NULL);
    const char *before = inside(box, "ulimit -f; nice");
    cr_assert_str_neq(on_host("prlimit --pid $$ --fsize=10000; ulimit -f; nice"), before);
    inside(box, "prlimit --pid $PPID --fsize=10; renice -n 7 -p $PPID");
    SAME(inside(box, "ulimit -f; nice"), before);
}

Test(processes, nothing_survives_destroy)
{
    for (size_t i = 0; i < COUNT(escapes); i++) {
        sandbox *box = watched_box(NULL);
        start_escape(box, i);
        cr_assert(is_locked(host_path("lock")));
        OK(destroy(box));
        cr_assert_not(is_locked(host_path("lock")), "BREACH by: %s", escapes[i]);
    }
}
