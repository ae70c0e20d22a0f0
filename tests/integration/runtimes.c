/* What holds only where the guest has a kernel of its own. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>

#include "support.h"

SUITE(runtimes);

static pid_t start_resident(sandbox **box, sandbox_job **job)
{
    const char *lock = host_file("lock", "");
    *box = new_box(NULL, ARGV(lock));
    read_until(*job = spawn(*box, "exec $probe lock $lock", NULL), "ok\n");
    return holder_of(lock);
}

/* In this test's own mount namespace. */
static void replace_program(const char *name, const char *substitute)
{
    need(geteuid() == 0, "root");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    cr_assert((mount(substitute, text("/usr/bin/%s", name), NULL, MS_BIND, NULL) == 0) +
              (mount(substitute, text("/usr/local/bin/%s", name), NULL, MS_BIND, NULL) == 0));
}

static void replace_runtime(const char *substitute)
{
    replace_program(in_gvisor() ? "runsc" : "qemu-system-x86_64", substitute);
}

Test(runtimes, the_kernel_is_not_the_hosts)
{
    const char *script = "uname -v; cat /proc/sys/kernel/random/boot_id";
    sandbox *box = new_box(OPTIONS(.require = SANDBOX_LAYER_OWN_KERNEL), NULL);
    sandbox *plain = new_box(OPTIONS(.isolation = SANDBOX_ISOLATION_NAMESPACES), NULL);
    SAME(inside(plain, script), on_host(script));
    cr_assert_str_neq(inside(box, script), on_host(script));
    SAME(inside(box, "awk -F: 'NR > 2 { print $1 }' /proc/net/dev | xargs"), "lo\n");
    FAILS(try_box(OPTIONS(.isolation = SANDBOX_ISOLATION_NAMESPACES,
                          .require = SANDBOX_LAYER_OWN_KERNEL),
                  NULL, &box),
          SANDBOX_ERR_UNAVAILABLE, "isolation=gvisor or microvm");
}

Test(runtimes, are_confined_themselves)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    const char *secret = host_file("secret", "canary");
    pid_t server = start_resident(&box, &job);
    HAS(read_host(text("/proc/%d/status", server)), "NoNewPrivs:\t1\nSeccomp:\t2\n");
    need(geteuid() == 0, "root");
    for (const char *const *kind = ARGV("user", "mnt", "pid", "net", "ipc"); *kind; kind++) {
        const char *its = on_host(text("readlink /proc/%d/ns/%s", ancestor_of(server, 1), *kind));
        HAS(its, ":[");
        cr_assert_str_neq(its, on_host(text("readlink /proc/self/ns/%s", *kind)));
    }
    const char *root = text("/proc/%d/root", ancestor_of(server, 1));
    SAME(read_host(text("/proc/self/root%s", secret)), "canary");
    cr_assert_eq(access(text("%s/guest%s", root, host_path("lock")), F_OK), 0);
    cr_assert_neq(access(text("%s%s", root, secret), F_OK), 0);
    cr_assert_neq(access(text("%s/guest%s", root, secret), F_OK), 0);
    HAS(on_host(text("echo > %s/guest%s", root, host_path("lock"))), "Read-only");
}

Test(runtimes, one_that_dies_is_a_lost_sandbox)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    cr_assert_eq(kill(ancestor_of(start_resident(&box, &job), 1), SIGKILL), 0);
    FAILS(sandbox_job_wait(job, 60, NULL, &err), SANDBOX_ERR_LOST, "its kernel crashed");
    await_unlocked(host_path("lock"));
}

Test(runtimes, one_that_hangs_keeps_no_command_alive)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    pid_t runtime = ancestor_of(start_resident(&box, &job), 1);
    on_host(text("kill -STOP %d $(cat /proc/%d/task/*/children)", runtime, runtime));
    OK(sandbox_job_cancel(job, &err));
    if (in_machine()) /* whose grace, when emulated, is most of a minute */
        OK(sandbox_stop(box, &err));
    else
        FAILS(sandbox_job_wait(job, 60, NULL, &err), SANDBOX_ERR_LOST, "wouldn't die");
    OK(destroy(box));
    cr_assert_not(is_locked(host_path("lock")));
}

Test(runtimes, one_that_is_missing_is_named_with_how_to_get_it)
{
    sandbox *box = NULL;
    const char *package = in_gvisor() ? "apt-get install runsc" : "apt-get install qemu-system-x86";
    replace_runtime(host_file("nothing", ""));
    FAILS(try_box(NULL, NULL, &box), SANDBOX_ERR_UNAVAILABLE, package);
    HAS(on_host("$agentbox doctor"), package);
    cr_assert(sh(new_box(OPTIONS(.isolation = SANDBOX_ISOLATION_NAMESPACES), NULL), "true")->ok);
}

Test(runtimes, one_that_fails_is_quoted_as_text)
{
    sandbox *box = NULL;
    const char *script = host_file("broken", "#!/bin/sh\nprintf 'no \\033[2J luck' >&2\n");
    cr_assert_eq(chmod(script, 0755), 0);
    replace_runtime(script);
    FAILS(try_box(NULL, NULL, &box), SANDBOX_ERR_UNAVAILABLE, "ended as it started: no  [2J luck");
}

/* Only a runsc that says it has no such thing may go without, whatever else it answers. */
Test(runtimes, runsc_is_told_to_leave_files_to_its_file_server)
{
    static const char *const answers[][2] = {
        {"runsc version 1", "started: --directfs=false --rootless"},
        {"fatal error: out of memory", "started: --directfs=false --rootless"},
        {"flag provided but not defined: -directfs", "started: --rootless"},
    };
    sandbox *box = NULL;
    const char *script = host_file("runsc", "");
    replace_program("runsc", script);
    for (size_t i = 0; i < COUNT(answers); i++) {
        host_file("runsc", text("#!/bin/sh\n[ $2 = --version ] && echo '%s' >&2 || echo $1 $2\n",
                                answers[i][0]));
        cr_assert_eq(chmod(script, 0755), 0);
        FAILS(try_box(OPTIONS(.isolation = SANDBOX_ISOLATION_GVISOR), NULL, &box),
              SANDBOX_ERR_UNAVAILABLE, answers[i][1]);
    }
}

Test(runtimes, the_guest_cannot_signal_the_deputy_or_the_bridge)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box,
                "sleep 60 & for p in 1 $(pgrep bridge) $!; do kill -9 $p 2>/dev/null; echo $?; "
                "done"),
         "1\n1\n0\n");
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(runtimes, a_mount_shows_each_sides_changes_at_once)
{
    const char *folder = host_folder("shared");
    sandbox *box = new_box(NULL, ARGV(text("%s:/workspace:rw", folder)));
    host_file("shared/f", "one\n");
    SAME(inside(box, "cat f; stat -c %s f; ls -l | wc -l"), "one\n4\n2\n");
    on_host(text("cd %s; echo three > f; echo new > g", folder));
    SAME(inside(box, "cat f g; echo back > h"), "three\nnew\n");
    SAME(read_host(host_path("shared/h")), "back\n");
}

/* The guest's own clocks run on while it is held back, so this goes by the cgroup's. */
Test(runtimes, the_whole_is_held_to_its_cpus)
{
    sandbox_usage before = {.size = sizeof before};
    sandbox_usage after = before;
    sandbox *box = new_box(OPTIONS(.cpus = 0.25), NULL);
    need(layers_of(box) & SANDBOX_LAYER_CGROUP_CPU, "cgroup");
    OK(sandbox_get_usage(box, &before, &err));
    ENDED(run(box, ARGV(PROBE, "spin", "30000"), COMMAND(.timeout = 2)), SANDBOX_REASON_TIMEOUT,
          124);
    OK(sandbox_get_usage(box, &after, &err));
    cr_assert_gt(after.cpu_time, before.cpu_time);
    cr_assert_lt(after.cpu_time - before.cpu_time, (after.age - before.age) * 0.25 + 0.15);
}

Test(runtimes, a_crowd_of_busy_processes_dies_and_leaves_the_sandbox)
{
    sandbox *box = new_box(NULL, NULL);
    sandbox_job *job = spawn(box,
                             "echo kept > f; exec 3<&0; for i in $(seq 48); do (read x <&3; exec "
                             "setsid $probe spin 20000) & done; echo ready; wait",
                             NULL);
    read_until(job, "ready\n");
    OK(sandbox_job_close(job, SANDBOX_STDIN, &err));
    cr_assert_eq(sandbox_job_wait(job, 2, NULL, &err), SANDBOX_ERR_AGAIN);
    OK(sandbox_job_cancel(job, &err));
    ENDED(finish(job), SANDBOX_REASON_CANCELLED, 137);
    SAME(inside(box, "cat f"), "kept\n");
}

Test(runtimes, a_command_is_not_charged_for_the_last_ones_orphans)
{
    sandbox *box = new_box(NULL, NULL);
    spawn(box, "exec cat", NULL); /* beside which the cgroup's figure is no help */
    cr_assert(sh(box, "($probe spin 1200 &) | cat")->ok);
    ENDED(run(box, ARGV("sleep", "0.3"), COMMAND(.cpu_time = 0.8)), SANDBOX_REASON_EXITED, 0);
}

Test(runtimes, a_mount_can_cover_a_scratch_folder)
{
    host_folder("homes");
    host_folder("homes/agent");
    host_file("homes/agent/f", "theirs\n");
    sandbox *box = new_box(
        NULL, ARGV(text("%s:/home", host_path("homes")), text("%s:/data", host_folder("data"))));
    SAME(inside(box, "cat /home/agent/f"), "theirs\n");
    SAME(inside(new_box(NULL, ARGV(text("%s:/home", host_path("data")))), "ls /home"), "");
}

Test(runtimes, without_a_cgroup_one_is_pinned_to_its_cpus)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    pid_t server = start_resident(&box, &job);
    const char *allowed = on_host(text("taskset -pc %d | grep -c '[0-9][,-][0-9]'", server));
    need(strtol(on_host("nproc"), NULL, 10) >= 2, "two CPUs");
    SAME(allowed, layers_of(box) & SANDBOX_LAYER_CGROUP_CPU ? "1\n" : "0\n");
}
