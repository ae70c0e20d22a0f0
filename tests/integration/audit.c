/* The audit log, and the id and labels that records and errors carry. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "support.h"

SUITE(audit);

#define LOGGED(...)                                                                                \
    OPTIONS(.audit = host_path("log"), .state_folder = host_path("state"), __VA_ARGS__)

static const char *id_of(sandbox *box)
{
    sandbox_info info = {.size = sizeof info};
    OK(sandbox_get_info(box, &info, &err));
    return text("%s", info.id);
}

static const char *sha256_of(const char *script)
{
    return text("['%.64s']", on_host(text("%s | sha256sum", script)));
}

Test(audit, a_life_is_recorded_without_its_text)
{
    sandbox *box = new_box(LOGGED(.memory = 64 * MIB, .env = ARGV("KEY=secret"),
                                  .labels = ARGV("user=0", "trace=t", "user=u1")),
                           NULL);
    const char *id = id_of(box);
    const char *script = "cat; echo secret >&2; exit 3";
    const sandbox_result *result =
        run(box, ARGV("sh", "-c", script), COMMAND(.input = "secret!!", .input_length = 8));
    OK(destroy(box));
    SAME(in_log("*[r['event'] for r in R]"), "create start exec destroy");
    SAME(in_log("{(r['version'], r['sandbox_id'], *r['labels'].items()) for r in R}"),
         text("{(1, '%s', ('trace', 't'), ('user', 'u1'))}", id));
    SAME(in_log("R[0]['policy']['memory'], R[0]['isolation'], 'seccomp' in R[0]['layers']"),
         text("67108864 %s True", sandbox_isolation_name(LEVEL)));
    SAME(in_log("of('exec', 'argv_sha256')"),
         sha256_of(text("printf '%%s\\0' sh -c '%s'", script)));
    SAME(in_log("of('exec', 'input_sha256')"), sha256_of("printf 'secret!!'"));
    SAME(in_log("of('exec', 'reason', 'exit_code', 'stdout_total', 'stderr_total', 'peak_memory')"),
         text("['exited 3 8 7 %llu']", (unsigned long long)result->peak_memory));
    SAME(in_log(text("abs(R[2]['wall_time'] - %f) + abs(R[2]['cpu_time'] - %f) < 1e-5",
                     result->wall_time, result->cpu_time)),
         "True");
    SAME(in_log("of('destroy', 'confirmed', 'execs')"), "['True 1']");
    SAME(on_host(text("t=$(date -d %s +%%s); echo $(( ($(date +%%s) - t) / 200 )); stat -c %%a %s",
                      in_log("R[0]['time']"), host_path("log"))),
         "0\n600\n");
    cr_assert_null(strstr(read_host(host_path("log")), "secret"));
}

Test(audit, streamed_input_is_hashed_too)
{
    const size_t length = 3 * MIB + 5;
    const char *data = pattern(length);
    sandbox *box = new_box(LOGGED(), NULL);
    sandbox_job *job = spawn(box, text("head -c %zu | sha256sum", length), NULL);
    for (ptrdiff_t sent = 0, part = 0; (size_t)sent < length; sent += part)
        OK(part = sandbox_job_write(job, data + sent, length - (size_t)sent, 60, &err));
    const char *wanted = text("['%.64s %zu']", read_until(job, "\n"), length);
    finish(job);
    SAME(in_log("of('exec', 'input_sha256', 'input_bytes')"), wanted);
}

Test(audit, hostile_text_stays_inside_its_string)
{
    const char *name = "x\"}\n{\"event\":\"forged\"}\\\xff\xe2\x80\xa8\x1b[2J";
    sandbox *box =
        new_box(LOGGED(.labels = ARGV(text("user=%s", name))), ARGV(host_folder("a\"\n{}")));
    run(box, ARGV(name), NULL);
    OK(destroy(box));
    SAME(in_log("len(R), R[0]['labels']['user']"),
         "4 x\"}\\x0a{\"event\":\"forged\"}\\\\xff\\xe2\\x80\\xa8\\x1b[2J");
}

Test(audit, a_large_policy_is_spread_over_lines_that_a_pipe_keeps_whole)
{
    sandbox_mount mounts[100];
    sandbox *box = NULL;
    for (size_t i = 0; i < COUNT(mounts); i++)
        mounts[i] = (sandbox_mount){sizeof *mounts, host_folder(text("%0200zu", i))};
    OK(sandbox_create(LOGGED(.mounts = mounts, .mount_count = COUNT(mounts), .isolation = LEVEL,
                             .labels = ARGV(text("a=%0470d", 0))),
                      &box, &err));
    OK(sandbox_destroy(box, &err));
    SAME(in_log("len({m['host'] for r in R[:-1] for m in r['policy']['mounts']})"),
         in_machine() ? "101" : "100"); /* with its kernel */
    cr_assert_lt(strtol(on_host(text("wc -L < %s", host_path("log"))), NULL, 10), 4096);
}

Test(audit, errors_say_whose_sandbox_it_was)
{
    sandbox *box = NULL;
    sandbox_job *job = NULL;
    const char *const *labels = ARGV("session=s\"1");
    FAILS(try_box(OPTIONS(.labels = labels, .memory = 1), NULL, &box), SANDBOX_ERR_POLICY,
          "memory");
    SAME(err.labels, "{\"session\":\"s\\\"1\"}");
    box = new_box(OPTIONS(.labels = labels), NULL);
    const char *id = id_of(box);
    cr_assert_eq(strlen(id), 16);
    FAILS_WITH(sandbox_read_file(box, "absent", NULL, &err), ENOENT);
    cr_assert(strcmp(err.sandbox_id, id) == 0 && strstr(err.labels, "session"));
    OK(sandbox_spawn(box, ARGV("true"), NULL, &job, &err));
    OK(destroy(box));
    FAILS(sandbox_job_signal(job, -1, &err), SANDBOX_ERR_POLICY, "signal");
    cr_assert(strcmp(err.sandbox_id, id) == 0 && strstr(err.labels, "session"));
    sandbox_job_free(job);
    FAILS(sandbox_stop(NULL, &err), SANDBOX_ERR_POLICY, "NULL");
    cr_assert(!err.sandbox_id[0] && !err.labels[0]);
}

Test(audit, bad_options_are_named)
{
    sandbox *box = NULL;
    const char *rw = host_folder("rw");
    FAILS(try_box(OPTIONS(.labels = ARGV("user")), NULL, &box), SANDBOX_ERR_POLICY, "NAME=VALUE");
    FAILS(try_box(OPTIONS(.labels = ARGV(text("a=%0600d", 0))), NULL, &box), SANDBOX_ERR_POLICY,
          "bytes");
    FAILS(try_box(OPTIONS(.audit = host_path("no/log")), NULL, &box), SANDBOX_ERR_POLICY,
          "No such");
    FAILS(try_box(OPTIONS(.audit_fd = 999), NULL, &box), SANDBOX_ERR_POLICY, "audit_fd 999");
    FAILS(try_box(OPTIONS(.audit = "/dev/full"), NULL, &box), SANDBOX_ERR_CAPACITY, "audit log");
    on_host(text("ln -s ../planted %s/log; ln -s .. %s/up", rw, rw));
    for (const char *const *name = ARGV("rw/log", "rw/up/planted"); *name; name++)
        FAILS(try_box(OPTIONS(.audit = host_path(*name)), ARGV(text("%s:rw", rw)), &box),
              SANDBOX_ERR_POLICY, "could rewrite");
    cr_assert_neq(access(host_path("planted"), F_OK), 0);
}

Test(audit, alerts)
{
    sandbox *box = new_box(LOGGED(.max_output = 100), NULL);
    run(box, ARGV("sleep", "60"), COMMAND(.timeout = 0.05));
    sh(box, "head -c 100 /dev/zero");
    sh(box, "head -c 101 /dev/zero");
    for (int i = 0; i < 3; i++)
        sh(box, "false");
    SAME(in_log("of('alert', 'alert', 'exec')"),
         "['timeout 1', 'max_output 3', 'repeated_failures 6']");
}

Test(audit, failures_add_up_over_a_sessions_sandboxes)
{
    static const char *const runs[][2] = {{"a", "false"}, {"a", "false"}, {"b", "false"},
                                          {"a", "false"}, {"a", "false"}, {"a", "true"},
                                          {"a", "false"}, {"b", "false"}};
    for (size_t i = 0; i < COUNT(runs); i++)
        sh(new_box(LOGGED(.labels = ARGV(text("session=%s", runs[i][0]))), NULL), runs[i][1]);
    SAME(in_log("of('alert', 'labels', 'count')"),
         "[\"{'session': 'a'} 3\", \"{'session': 'a'} 4\"]");
}

Test(audit, many_processes_share_one_file)
{
    const sandbox_options *options = LOGGED(.labels = ARGV(text("trace=%0400d", 0)));
    for (int i = 0; i < 4; i++) {
        if (fork() != 0)
            continue;
        sandbox *box = new_box(options, NULL);
        for (int round = 0; round < 100; round++)
            run(box, ARGV("true"), NULL);
        _exit(destroy(box));
    }
    for (int status = 0; wait(&status) > 0;)
        cr_assert_eq(status, 0);
    SAME(in_log("len(R), len(set(of('exec', 'sandbox_id', 'exec')))"), "808 400");
}

/* A limit on the size of files stands for a full disk. The keeper inherits it. */
Test(audit, nothing_runs_while_the_log_is_full_and_nothing_is_lost)
{
    differs_if(in_gvisor(), "host's limits");
    const off_t limit = 16 * MIB;
    sandbox_result *result = NULL;
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}), 0);
    sandbox *box = new_box(LOGGED(), NULL);
    sandbox_job *job = spawn(box, "echo started; read line", NULL);
    read_until(job, "started\n");
    cr_assert_eq(truncate(host_path("log"), limit - 20), 0);
    OK(sandbox_job_close(job, SANDBOX_STDIN, &err));
    ENDED(finish(job), SANDBOX_REASON_EXITED, 1);
    FAILS(sandbox_exec(box, ARGV("touch", "ran"), NULL, &result, &err), SANDBOX_ERR_UNAVAILABLE,
          "audit log can't be written");
    FAILS_WITH(sandbox_stat(box, "ran", NULL, &err), ENOENT);
    cr_assert_eq(truncate(host_path("log"), 20), 0);
    cr_assert(sh(box, "true")->ok);
    OK(destroy(box));
    on_host(text("sed -i 1d %s", host_path("log"))); /* the half line */
    SAME(in_log("*[r['event'] for r in R], of('exec', 'exit_code')"),
         "exec start exec destroy ['1', '0']");
}

Test(audit, a_pipe_whose_reader_is_gone_refuses_commands)
{
    int ends[2];
    char first[32] = "";
    sandbox_result *result = NULL;
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    sandbox *box = new_box(OPTIONS(.audit_fd = (uint64_t)ends[1]), NULL);
    cr_assert(sh(box, "true")->ok && read(ends[0], first, 12) == 12);
    SAME(first, "{\"version\":1");
    cr_assert_not(fcntl(ends[1], F_GETFL) & O_NONBLOCK);
    close(ends[0]);
    FAILS(sandbox_exec(box, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_UNAVAILABLE,
          "Broken pipe");
    FAILS(destroy(box), SANDBOX_ERR_UNAVAILABLE, "records are lost");
}

Test(audit, a_reader_that_stalls_delays_no_deadline)
{
    int ends[2];
    sandbox_result *result = NULL;
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    sandbox *box = new_box(OPTIONS(.audit_fd = (uint64_t)ends[1]), NULL);
    sandbox_job *job = spawn(box, "echo started; sleep 100", COMMAND(.timeout = patience() / 5));
    read_until(job, "started\n");
    cr_assert_eq(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    while (write(ends[1], "\n", 1) == 1)
        continue;
    cr_assert_eq(fcntl(ends[1], F_SETFL, 0), 0);
    FAILS(sandbox_exec(box, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_CAPACITY,
          "until it is read");
    ENDED(finish(job), SANDBOX_REASON_TIMEOUT, 124);
    close(ends[0]);
}

Test(audit, a_deleted_log_is_made_anew)
{
    sandbox *box = new_box(LOGGED(), NULL);
    cr_assert_eq(unlink(host_path("log")), 0);
    sh(box, "true");
    SAME(in_log("*[r['event'] for r in R]"), "start exec");
}

Test(audit, a_caller_that_is_killed_still_gets_its_destroy)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    if (fork() == 0) {
        read_until(spawn(new_box(OPTIONS(.audit_fd = (uint64_t)ends[1]), NULL),
                         "echo started; sleep 100", NULL),
                   "\n");
        (void)raise(SIGKILL);
    }
    close(ends[1]);
    host_file("log", read_host(text("/proc/self/fd/%d", ends[0])));
    SAME(in_log("R[-1]['event'], R[-1]['confirmed'], of('exec', 'exec') + of('error', 'exec')"),
         "destroy True ['1']");
}
