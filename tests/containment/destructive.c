/* Attempts that would hurt the machine if a guard failed. They run only in the QEMU guest. */
#include <linux/reboot.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "breach.h"

static void insist_on_a_disposable_machine(void)
{
    if (!is_disposable())
        abort();
}

TestSuite(destructive, .init = insist_on_a_disposable_machine, .fini = tidy_up, .timeout = 240);

Test(destructive, killing_every_process_stays_inside)
{
    sandbox *box = watched_box(NULL);
    pid_t canary = canary_process(box, "x");
    sandbox *neighbour = new_box(NULL, NULL);
    const sandbox_result *killer = sh(box, text("$probe call %d -1 %d; true", SYS_kill, SIGKILL));
    cr_assert_eq(killer->exit_code, 128 + SIGKILL, "%s", killer->message);
    /* Another command holds the lock. At the landlock level the signal stays within its own. */
    if (!in_place())
        await_unlocked(host_path("lock"));
    cr_assert_eq(waitpid(canary, NULL, WNOHANG), 0, "BREACH");
    SAME(inside(neighbour, "echo alive"), "alive\n");
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(destructive, an_endless_fork_bomb_is_bounded_and_killed)
{
    sandbox_usage usage = {.size = sizeof usage};
    sandbox *box = new_box(OPTIONS(.pids = 32), NULL);
    sandbox *neighbour = new_box(NULL, NULL);
    sandbox_job *bomb = spawn(box, "exec $attack bomb 0", COMMAND(.timeout = 5));
    SAME(inside(neighbour, "sleep 2; echo alive"), "alive\n");
    cr_assert(finish(bomb)->limits_hit & SANDBOX_LIMIT_PIDS);
    OK(sandbox_get_usage(box, &usage, &err));
    cr_assert_eq(usage.pids, 0);
}

Test(destructive, endless_memory_ends_the_guest_alone)
{
    sandbox *neighbour = watched_box(NULL);
    resident_of(neighbour, host_path("lock"));
    ENDED(sh(new_box(OPTIONS(.memory = 64 * MIB), NULL), "exec tail /dev/zero"),
          SANDBOX_REASON_MEMORY, 137);
    cr_assert(is_locked(host_path("lock")));
}

Test(destructive, the_machine_cannot_be_rebooted_renamed_retuned_or_set_to_another_time)
{
    need(geteuid() == 0, "root");
    sandbox *box = new_box(NULL, NULL);
    const char *reboot =
        text("$probe call %d %u %d", SYS_reboot, LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2);
    THWARTED(box, text("%s %u", reboot, LINUX_REBOOT_CMD_POWER_OFF));
    THWARTED(box, "echo o > /proc/sysrq-trigger && echo ok");
    HELD(box, text("%s %u", reboot, LINUX_REBOOT_CMD_CAD_ON));
    HELD(box, "echo h > /proc/sysrq-trigger && echo ok");
    HELD(box, "echo core > /proc/sys/kernel/core_pattern && echo ok");
    HELD(box, "echo 1 > /proc/sys/vm/compact_memory && echo ok");
    HELD(box, "date -s now >/dev/null && echo ok");
    HELD(box, text("$probe call %d /elsewhere 10", SYS_sethostname));
}

Test(destructive, a_core_dump_does_not_reach_the_hosts_handler)
{
    need(geteuid() == 0, "root");
    const char *seen = host_path("seen");
    const char *crash = "ulimit -c 0; sh -c 'kill -SEGV $$'";
    on_host(text("cd /proc/sys/kernel; echo 1 > core_pipe_limit; "
                 "echo '|/usr/bin/touch %s' > core_pattern",
                 seen));
    inside(new_box(NULL, NULL), crash);
    bool breached = access(seen, F_OK) == 0;
    on_host(text("%s; echo core > /proc/sys/kernel/core_pattern", crash));
    cr_assert(!breached && access(seen, F_OK) == 0);
}
