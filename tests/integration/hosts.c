/* Awkward callers, and the deaths of the library's own processes. */
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support.h"

enum {
    NOBODY = 65534
};

SUITE(hosts);

/* For threads and forked children, which mustn't assert. */
static bool answers(sandbox *box)
{
    sandbox_result *result = NULL;
    bool right =
        sandbox_exec(box, ARGV("echo", "42"), COMMAND(.timeout = 200), &result, &err) == 0 &&
        strcmp(result->out.data, "42\n") == 0;
    sandbox_result_free(result);
    return right;
}

static bool lives_a_life(void)
{
    sandbox *box = NULL;
    bool right = sandbox_create(OPTIONS(.isolation = LEVEL), &box, &err) == 0 && answers(box);
    return sandbox_destroy(box, &err) == 0 && right;
}

/* Returns NULL, or what went wrong. */
static void *live_twice(void *unused)
{
    (void)unused;
    bool first = lives_a_life();
    return first && lives_a_life() ? NULL : (void *)text("failed: %s", err.message);
}

static void child_succeeds(pid_t child)
{
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0, "status %#x", status);
}

Test(hosts, with_64_threads)
{
    pthread_t threads[64];
    size_t descriptors = count_descriptors();
    for (size_t i = 0; i < COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, live_twice, NULL), 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *answer = NULL;
        cr_assert(pthread_join(threads[i], &answer) == 0 && !answer, "%s", (char *)answer);
    }
    cr_assert_eq(count_descriptors(), descriptors + 1, "only the link to the spawner stays");
}

Test(hosts, that_ignores_sigchld)
{
    cr_assert_neq(signal(SIGCHLD, SIG_IGN), SIG_ERR);
    ENDED(sh(new_box(NULL, NULL), "sh -c 'exit 5'; exit $?"), SANDBOX_REASON_EXITED, 5);
}

static pid_t start_a_guest(void)
{
    const char *lock = host_file("lock", "");
    read_until(spawn(new_box(NULL, ARGV(lock)), "exec $probe lock $lock", NULL), "ok\n");
    return holder_of(lock);
}

Test(hosts, that_is_first_in_line_for_the_oom_killer)
{
    SAME(on_host(text("echo 999 > /proc/%d/oom_score_adj", getpid())), "");
    SAME(read_host(text("/proc/%d/oom_score_adj", ancestor_of(start_a_guest(), 2))),
         on_host("echo 0 2>/dev/null > /proc/self/oom_score_adj; cat /proc/self/oom_score_adj"));
}

Test(hosts, init_is_the_last_that_the_oom_killer_would_take)
{
    differs_if(nested(), "memory");
    pid_t guest = start_a_guest();
    SAME(on_host(
             text("cd /proc; [ $(cat %d/oom_score_adj) -lt $(cat %d/oom_score_adj) ] && echo yes",
                  ancestor_of(guest, 2), ancestor_of(guest, 1))),
         "yes\n");
}

Test(hosts, is_left_without_children)
{
    new_box(NULL, NULL);
    cr_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void on_alarm(int number)
{
    (void)number;
}

Test(hosts, that_is_showered_with_signals)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2};
    struct itimerspec often = {{0, 1000000}, {0, 1000000}};
    timer_t timer = NULL;
    cr_assert_eq(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_alarm}, NULL), 0);
    cr_assert(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
              timer_settime(timer, 0, &often, NULL) == 0);
    bool lived = !live_twice(NULL);
    timer_delete(timer);
    cr_assert(lived, "%s", err.message);
}

/* As a guest of the same user could. Returns whether the kernel refused one. */
static bool leave_descriptors_in_flight(int most)
{
    int ends[2];
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(int))];
    } rights = {.bytes = {0}}; /* stdin */
    rights.head = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof rights};
    cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    for (int sent = 0; sent < most; sent++)
        if (sendmsg(ends[0], &message, MSG_DONTWAIT) < 0)
            return errno == ETOOMANYREFS;
    return false;
}

Test(hosts, whose_user_has_too_many_descriptors_in_flight)
{
    struct rlimit files;
    sigset_t child;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
    if (geteuid() == 0)
        cr_skip_test("the kernel holds only an ordinary user to this");
    cr_assert_not(leave_descriptors_in_flight(100));
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, files.rlim_max}), 0);
    cr_assert(leave_descriptors_in_flight(1));
    sandbox *box = new_box(NULL, NULL);

    cr_assert(sigemptyset(&child) == 0 && sigaddset(&child, SIGCHLD) == 0 &&
              pthread_sigmask(SIG_BLOCK, &child, NULL) == 0);
    cr_assert(answers(box) && lives_a_life(), "%s", err.message);
    cr_assert(sigpending(&child) == 0 && !sigismember(&child, SIGCHLD));
    cr_assert(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    cr_assert(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur == 64);
}

static void *create_and_leave(void *box)
{
    sandbox_create(OPTIONS(.isolation = LEVEL), box, &err);
    return NULL;
}

Test(hosts, whose_creating_thread_has_exited)
{
    pthread_t thread;
    sandbox *box = NULL;
    cr_assert(pthread_create(&thread, NULL, create_and_leave, &box) == 0 &&
              pthread_join(thread, NULL) == 0);
    cr_assert(answers(box) && lives_a_life());
    OK(sandbox_destroy(box, &err));
}

Test(hosts, that_forks)
{
    sandbox *box = new_box(NULL, NULL);
    sandbox_job *job = spawn(box, "exec cat", NULL);
    pid_t child = fork();
    if (child == 0) {
        bool refused = !answers(box) && err.kind == SANDBOX_ERR_LOST;
        sandbox_job_free(job);
        _exit(refused && sandbox_destroy(box, &err) == 0 && lives_a_life() ? 0 : 1);
    }
    child_succeeds(child);
    cr_assert(answers(box) && sandbox_job_write(job, "on\n", 3, 30, &err) == 3);
    read_until(job, "on\n");
}

static void *fork_often(void *pipe_ends)
{
    for (int i = 0; i < 100; i++) {
        char byte = 0;
        if (fork() == 0) {
            close(((int *)pipe_ends)[1]);
            _exit(read(((int *)pipe_ends)[0], &byte, 1) < 0);
        }
    }
    return NULL;
}

Test(hosts, that_forks_in_one_thread_while_another_starts_commands)
{
    pthread_t thread;
    int until[2];
    sandbox *box = new_box(NULL, NULL);
    cr_assert(pipe2(until, O_CLOEXEC) == 0 &&
              pthread_create(&thread, NULL, fork_often, until) == 0);
    bool whole = true;
    while (pthread_tryjoin_np(thread, NULL) != 0)
        whole &= !run(box, ARGV("true"), NULL)->truncated;
    close(until[1]);
    while (wait(NULL) > 0)
        continue;
    cr_assert(whole);
}

Test(hosts, that_closed_every_descriptor)
{
    pid_t child = fork();
    if (child == 0) {
        bool before = lives_a_life();
        syscall(SYS_close_range, 0, ~0U, 0);
        _exit(before && lives_a_life() ? 0 : 1);
    }
    child_succeeds(child);
}

static bool drops_root(const char *private, const char *public)
{
    sandbox *old = NULL;
    sandbox *box = NULL;
    sandbox_mount mount = {.size = sizeof mount, .host = private};
    if (sandbox_create(OPTIONS(.mounts = &mount, .mount_count = 1), &old, &err) < 0 ||
        setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0 ||
        sandbox_create(OPTIONS(.mounts = &mount, .mount_count = 1), &box, &err) !=
            SANDBOX_ERR_POLICY)
        return false;

    sandbox_info info = {.size = sizeof info};
    sandbox_result *result = NULL;
    mount = (sandbox_mount){.size = sizeof mount, .host = public};
    return sandbox_create(OPTIONS(.mounts = &mount, .mount_count = 1), &box, &err) == 0 &&
           sandbox_exec(box, ARGV("awk", "{ print $2 }", "/proc/self/uid_map"), NULL, &result,
                        &err) == 0 &&
           strcmp(result->out.data, "65534\n") == 0 && sandbox_get_info(box, &info, &err) == 0 &&
           !(info.layers & SANDBOX_LAYER_OWN_USER) && answers(old) &&
           sandbox_destroy(old, &err) == 0 && sandbox_destroy(box, &err) == 0;
}

Test(hosts, that_drops_root_has_only_its_new_rights)
{
    need(geteuid() == 0, "root");
    const char *private = host_folder("private");
    const char *public = host_file("public", "");
    cr_assert_eq(chmod(private, 0700), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(drops_root(private, public) ? 0 : 1);
    child_succeeds(child);
}

Test(hosts, where_clone3_is_filtered)
{
    uint64_t layers = layers_of(new_box(NULL, NULL));
    take_away(SYS_clone3, ENOSYS);
    sandbox *box = new_box(OPTIONS(.memory = 32 * MIB, .require = layers), NULL);
    ENDED(run(box, ARGV(PROBE, "hog", "96", "stay"), NULL), SANDBOX_REASON_MEMORY, 137);
}

Test(hosts, without_landlock_it_is_reported_absent)
{
    sandbox *box = NULL;
    unsetenv("AGENTBOX_TEST_REQUIRE");
    take_away(SYS_landlock_create_ruleset, ENOSYS);
    cr_assert_not(layers_of(new_box(OPTIONS(.isolation = SANDBOX_ISOLATION_NAMESPACES), NULL)) &
                  SANDBOX_LAYER_LANDLOCK);
    FAILS(try_box(OPTIONS(.require = SANDBOX_LAYER_LANDLOCK), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
          "Landlock");
}

Test(hosts, under_a_supervisor_only_what_needs_a_listener_is_refused)
{
    sandbox *box = NULL;
    if (nested())
        cr_skip_test("a kernel of its own has a listener of its own");
    new_box(OPTIONS(.explain = true), NULL);
    take_the_listener();
    FAILS(try_box(OPTIONS(.explain = true), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
          "needs a seccomp listener");
    if (!in_place())
        SAME(inside(new_box(NULL, NULL), "echo ran"), "ran\n");
}

Test(hosts, whose_proc_keeps_other_access_times)
{
    if (geteuid() != 0 || LEVEL != SANDBOX_ISOLATION_NAMESPACES)
        cr_skip_test("mounts as root, for the namespaces level");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount(NULL, "/proc", NULL, MS_REMOUNT | MS_BIND | MS_NOATIME, NULL) == 0);
    const sandbox_options *options = OPTIONS(.require = SANDBOX_LAYER_OWN_PROC);
    warm_up(options);
    SAME(inside(new_box(options, NULL), "echo ran"), "ran\n");
}

Test(hosts, where_a_layer_fails_nothing_starts)
{
    sandbox *box = NULL;
    take_away(SYS_seccomp, EINVAL);
    FAILS(try_box(NULL, NULL, &box), SANDBOX_ERR_UNAVAILABLE, "system call filter");
}

Test(hosts, out_of_descriptors_is_a_capacity_error)
{
    struct rlimit limit;
    sandbox_result *result = NULL;
    sandbox *box = new_box(NULL, NULL);
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
    int status = sandbox_exec(box, ARGV("true"), NULL, &result, &err);
    setrlimit(RLIMIT_NOFILE, &limit);
    FAILS(status, SANDBOX_ERR_CAPACITY, "Too many open files");
    cr_assert(answers(box));
}

/* Its own child keeps every socket open, so only the host's death itself can end the sandbox. */
static void host_a_guest(const char *lock, const int ready[2], int until)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    char byte = 0;
    if (try_box(NULL, ARGV(lock), &box) < 0 ||
        sandbox_spawn(box, ARGV(PROBE, "lock", lock), NULL, &job, &err) < 0 ||
        sandbox_job_read(job, SANDBOX_STDOUT, &byte, 1, 60, &err) != 1)
        _exit(1);
    if (fork() != 0 && write(ready[1], "", 1) != 1)
        _exit(1);
    _exit(read(until, &byte, 1) < 0);
}

Test(hosts, after_kill_9_no_guest_survives)
{
    const char *lock = host_file("lock", "");
    int ready[2];
    int until[2];
    char byte = 0;
    cr_assert(pipe2(ready, O_CLOEXEC) == 0 && pipe2(until, O_CLOEXEC) == 0);
    pid_t host = fork();
    if (host == 0) {
        close(until[1]);
        host_a_guest(lock, ready, until[0]);
    }
    close(ready[1]);
    cr_assert(read(ready[0], &byte, 1) == 1 && is_locked(lock));
    cr_assert_eq(kill(host, SIGKILL), 0);
    await_unlocked(lock);
    close(until[1]);
}

Test(hosts, a_helpers_death_is_a_lost_sandbox_and_the_next_works)
{
    static const char *const causes[] = {
        [2] = "init was killed", [3] = "kept this sandbox", [4] = "spawner"};
    const char *lock = host_file("lock", "");
    for (int generation = 2; generation <= 4; generation++) {
        sandbox *box = new_box(NULL, ARGV(lock));
        sandbox_job *job = spawn(box, "exec $probe lock $lock", NULL);
        read_until(job, "ok\n");
        pid_t keeper = ancestor_of(holder_of(lock), 3);
        cr_assert_eq(kill(ancestor_of(holder_of(lock), generation), SIGKILL), 0);
        FAILS(sandbox_job_wait(job, 60, NULL, &err), SANDBOX_ERR_LOST, causes[generation]);
        await_unlocked(lock);
        FAILS(sandbox_mkdir(box, "d", 0, &err), SANDBOX_ERR_LOST, causes[generation]);
        cr_assert(lives_a_life(), "%s", err.message);
        if (getenv("AGENTBOX_TEST_CGROUP_PARENT")) /* which the next sandbox there sweeps */
            new_box(NULL, NULL);
        SAME(
            on_host(text("for i in $(seq 100); do left=$(find /sys/fs/cgroup -name 'agentbox-*-%d' "
                         "2>/dev/null); [ -z \"$left\" ] && break; sleep 0.1; done; echo $left",
                         keeper)),
            "\n");
    }
}
