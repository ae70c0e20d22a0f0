#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "support.h"

SUITE(jobs);

static void type(sandbox_job *job, const char *keys)
{
    cr_assert_eq(sandbox_job_write(job, keys, strlen(keys), 30, &err), (ptrdiff_t)strlen(keys));
}

static bool is_readable(int fd, int milliseconds)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) == 1;
}

Test(jobs, streams_flow_as_they_come)
{
    char byte = 0;
    sandbox_job *job =
        spawn(new_box(NULL, NULL), "while read x; do echo got $x; done; echo e >&2", NULL);
    type(job, "one\n");
    SAME(read_until(job, "\n"), "got one\n");
    FAILS(sandbox_job_read(job, SANDBOX_STDOUT, &byte, 1, 0.05, &err), SANDBOX_ERR_AGAIN, "stdout");
    FAILS(sandbox_job_wait(job, 0.05, NULL, &err), SANDBOX_ERR_AGAIN, "still running");
    FAILS(sandbox_job_wait(job, -1, NULL, &err), SANDBOX_ERR_AGAIN, "still running");
    OK(sandbox_job_close(job, SANDBOX_STDIN, &err));
    cr_assert(finish(job)->ok && finish(job)->out.total == 8 && finish(job)->err.total == 2);
    cr_assert(sandbox_job_read(job, SANDBOX_STDERR, &byte, 1, 30, &err) == 1 && byte == 'e');
    FAILS_WITH(sandbox_job_write(job, "x", 1, 30, &err), EPIPE);
}

Test(jobs, merged_streams_keep_their_order)
{
    const char *script = "for i in 1 2 3; do echo o$i; echo e$i >&2; done";
    SAME(read_until(spawn(new_box(NULL, NULL), script, COMMAND(.stderr_mode = SANDBOX_IO_MERGE)),
                    NULL),
         "o1\ne1\no2\ne2\no3\ne3\n");
}

Test(jobs, output_written_before_the_end_waits_for_a_slow_reader)
{
    char chunk[4096];
    size_t total = 0;
    sandbox_job *job = spawn(new_box(NULL, NULL), "exec $probe fill 1000", NULL);
    const sandbox_result *result = finish(job);
    for (ptrdiff_t length; (length = sandbox_job_read(job, 1, chunk, sizeof chunk, 30, &err)) > 0;)
        total += (size_t)length;
    cr_assert(total > 65536 && total == result->out.total, "%zu", total);
}

Test(jobs, output_that_the_sandbox_takes_with_it_is_reported_lost)
{
    char chunk[4096];
    ptrdiff_t length = 0;
    sandbox *box = new_box(NULL, NULL);
    sandbox_job *job = spawn(box, "exec $probe fill 1000", NULL);
    cr_assert(is_readable(sandbox_job_fd(job, &err), 60000));
    OK(destroy(box));
    while ((length = sandbox_job_read(job, SANDBOX_STDOUT, chunk, sizeof chunk, 30, &err)) > 0)
        continue;
    FAILS(length, SANDBOX_ERR_LOST, "was lost");
}

Test(jobs, a_spawn_with_input_captures)
{
    sandbox_job *job = spawn(new_box(NULL, NULL), "cat", COMMAND(.input = "hi", .input_length = 2));

    SAME(finish(job)->out.data, "hi");
}

Test(jobs, closing_output_breaks_the_commands_pipe)
{
    sandbox_job *job = spawn(new_box(NULL, NULL), "exec yes", COMMAND(.timeout = 30));
    read_until(job, "y\n");
    OK(sandbox_job_close(job, SANDBOX_STDOUT, &err));
    ENDED(finish(job), SANDBOX_REASON_SIGNALED, 128 + SIGPIPE);
}

Test(jobs, signals_reach_the_main_process)
{
    sandbox_job *job =
        spawn(new_box(NULL, NULL), "trap 'exit 7' USR1; sleep 60 & echo ready; wait", NULL);
    read_until(job, "ready\n");
    OK(sandbox_job_signal(job, SIGUSR1, &err));
    ENDED(finish(job), SANDBOX_REASON_EXITED, 7);
    OK(sandbox_job_signal(job, SIGKILL, &err));
    FAILS(sandbox_job_signal(job, 999, &err), SANDBOX_ERR_POLICY, "no signal");
}

Test(jobs, a_kill_takes_the_whole_tree_and_nothing_else)
{
    const char *lock = host_file("lock", "");
    sandbox *box = new_box(NULL, ARGV(lock));
    sandbox_job *neighbour = spawn(box, "exec cat", NULL);
    for (size_t i = 0; i < COUNT(escapes); i++) {
        sandbox_job *job = start_escape(box, i);
        cr_assert(is_locked(lock));
        OK(sandbox_job_cancel(job, &err));
        ENDED(finish(job), SANDBOX_REASON_CANCELLED, 137);
        cr_assert_not(is_locked(lock), "%s", escapes[i]);
    }

    const sandbox_result *late = run(box, SH(escapes[0]), COMMAND(.timeout = 2));
    ENDED(late, SANDBOX_REASON_TIMEOUT, 124);
    SAME(late->out.data, "ok\n");
    cr_assert_not(is_locked(lock));
    type(neighbour, "still here\n");
    read_until(neighbour, "still here\n");
}

Test(jobs, one_whose_time_has_run_out_never_starts)
{
    sandbox *box = new_box(NULL, NULL);
    ENDED(run(box, ARGV("mkdir", "late"), COMMAND(.timeout = 1e-9)), SANDBOX_REASON_TIMEOUT, 124);
    SAME(inside(box, "ls"), "");
}

Test(jobs, killing_its_runner_is_no_escape)
{
    differs_in_place("other processes");
    const char *lock = host_file("lock", "");
    sandbox *box = new_box(NULL, ARGV(lock));
    sandbox_job *job =
        spawn(box, "(setsid $probe lock $lock &); read x; kill -9 $PPID; sleep 60", NULL);
    read_until(job, "ok\n");
    type(job, "\n");
    ENDED(finish(job), SANDBOX_REASON_SIGNALED, 137);
    cr_assert_not(is_locked(lock));
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(jobs, freeing_a_running_job_kills_it)
{
    const char *lock = host_file("lock", "");
    sandbox *box = new_box(NULL, ARGV(lock));
    sandbox_job *job = NULL;
    OK(sandbox_spawn(box, ARGV(PROBE, "lock", lock), NULL, &job, &err));
    read_until(job, "ok\n");
    sandbox_job_free(job);
    await_unlocked(lock);
}

Test(jobs, a_daemon_lives_on_and_may_keep_writing)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(sh(box, "mkfifo go done; (read x < go; head -c 5M /dev/zero && head -c 5M /dev/zero >&2; "
                 "echo $? > done) & echo started")
             ->out.data,
         "started\n");
    SAME(inside(box, "echo > go; cat done"), "0\n");
}

Test(jobs, destroy_cancels_what_runs_and_leaves_nothing)
{
    const char *lock = host_file("lock", "");
    sandbox *box = new_box(NULL, ARGV(lock));
    sandbox_job *job = spawn(box, "exec $probe lock $lock", NULL);
    read_until(job, "ok\n");
    const char *find_cgroups = text("find /sys/fs/cgroup -name 'agentbox-*-%d' 2>/dev/null",
                                    ancestor_of(holder_of(lock), 3));
    cr_assert_eq(on_host(find_cgroups)[0] != '\0',
                 (layers_of(box) & SANDBOX_LAYER_CGROUP_MEMORY) != 0);
    OK(destroy(box));
    cr_assert_not(is_locked(lock));
    SAME(on_host(
             text("for i in $(seq 200); do [ -z \"$(%s)\" ] && exit; sleep 0.05; done; echo left",
                  find_cgroups)),
         "");
    ENDED(finish(job), SANDBOX_REASON_CANCELLED, 137);
}

static void *talk(void *box)
{
    for (int i = 0; i < 5; i++) {
        const char *word = text("%lu-%d", (unsigned long)pthread_self(), i);
        sandbox_result *result = NULL;
        int status = sandbox_exec(
            box, ARGV("cat"), COMMAND(.input = word, .input_length = strlen(word)), &result, &err);
        bool right = status == 0 && strcmp(result->out.data, word) == 0;
        sandbox_result_free(result);
        if (!right)
            return NULL;
    }
    return box;
}

Test(jobs, many_threads_share_one_sandbox)
{
    pthread_t threads[32];
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, talk, box), 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *answer = NULL;
        cr_assert(pthread_join(threads[i], &answer) == 0 && answer == box);
    }
}

Test(jobs, a_burst_of_spawns_waits_its_turn)
{
    sandbox_job *jobs[400];
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}), 0);
    sandbox *box = new_box(OPTIONS(.pids = 500, .memory = 2048 * MIB), NULL);
    size_t count = nested() ? 40 : COUNT(jobs);
    for (size_t i = 0; i < count; i++)
        jobs[i] = spawn(box, "exit 3",
                        COMMAND(.stdin_mode = SANDBOX_IO_DISCARD, .stdout_mode = SANDBOX_IO_DISCARD,
                                .stderr_mode = SANDBOX_IO_DISCARD));
    for (size_t i = 0; i < count; i++)
        ENDED(finish(jobs[i]), SANDBOX_REASON_EXITED, 3);
}

Test(jobs, a_whole_life_runs_on_descriptors_alone)
{
    sandbox *box = NULL;
    OK(sandbox_begin(OPTIONS(.isolation = LEVEL), &box, &err));
    cr_assert(is_readable(sandbox_fd(box), 60000));
    OK(sandbox_wait(box, 0, &err));

    sandbox_job *job =
        spawn(box, "read x; head -c 3M /dev/zero", COMMAND(.stdout_mode = SANDBOX_IO_CAPTURE));
    int fd = sandbox_job_fd(job, &err);
    cr_assert_not(is_readable(fd, 50));
    type(job, "\n");
    do
        cr_assert(is_readable(fd, 60000));
    while (sandbox_job_wait(job, 0, NULL, &err) == SANDBOX_ERR_AGAIN);
    cr_assert_eq(finish(job)->out.length, 3 * MIB);
    cr_assert(is_readable(fd, 60000));

    cr_assert_not(is_readable(sandbox_fd(box), 0));
    OK(sandbox_stop(box, &err));
    cr_assert(is_readable(sandbox_fd(box), 60000));
    OK(sandbox_wait(box, 0, &err));
    FAILS(sandbox_mkdir(box, "d", 0, &err), SANDBOX_ERR_LOST, "stopped");
    OK(sandbox_destroy(box, &err));
}

Test(jobs, a_terminal_is_private_and_can_be_resized)
{
    sandbox *box = new_box(NULL, NULL);
    SAME(inside(box, "tty; (: </dev/tty) 2>/dev/null || echo none"), "not a tty\nnone\n");
    sandbox_job *job =
        spawn(box,
              "tty; stty size; echo $TERM; trap 'stty size; kill $!' WINCH; sleep 60 & "
              "echo ready; wait; cat >/dev/null",
              COMMAND(.terminal = 1, .rows = 30, .columns = 100));
    /* At the landlock level its number is the host's next. */
    HAS(read_until(job, "\n"), in_place() ? "/dev/pts/" : "/dev/pts/0\r\n");
    SAME(read_until(job, "ready\r\n"), "30 100\r\nxterm-256color\r\nready\r\n");
    OK(sandbox_job_resize(job, 40, 120, &err));
    SAME(read_until(job, "\n"), "40 120\r\n");
    type(job, "no newline");
    differs_if(in_gvisor(), "end of input");
    OK(sandbox_job_close(job, SANDBOX_STDIN, &err));
    cr_assert(finish(job)->ok);
}

Test(jobs, a_terminals_output_is_whole_and_its_keys_signal)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_result *result = run(box, ARGV("seq", "20000"), COMMAND(.terminal = 1));
    cr_assert_eq(result->out.length, 108894 + 20000);
    sandbox_job *job = spawn(box, "exec $probe hog 1 stay", COMMAND(.terminal = 1));
    read_until(job, "ok");
    type(job, "\x03");
    ENDED(finish(job), SANDBOX_REASON_SIGNALED, 128 + SIGINT);
    differs_if(in_gvisor(), "end of input");
    cr_assert(run(box, ARGV("cat"), COMMAND(.terminal = 1))->ok);
}

Test(jobs, the_host_can_reach_a_guests_server)
{
    differs_in_place("network");
    char answer[8] = "";
    sandbox *box = new_box(NULL, NULL);
    FAILS_WITH(sandbox_connect(box, 80, &err), ECONNREFUSED);
    FAILS(sandbox_connect(box, 70000, &err), SANDBOX_ERR_POLICY, "not a port");
    read_until(spawn(box, "exec $probe serve 80", NULL), "ok\n");
    int fd = sandbox_connect(box, 80, &err);
    OK(fd);
    cr_assert(write(fd, "ping", 4) == 4 && recv(fd, answer, 4, MSG_WAITALL) == 4);
    SAME(answer, "ping");
    cr_assert_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
}
