#include <stdlib.h>

#include "support.h"

SUITE(exec);

static const char *unescape(char *field)
{
    if (strcmp(field, "-") == 0)
        return "";
    for (char *at; (at = strstr(field, "\\n"));) {
        *at = '\n';
        memmove(at + 1, at + 2, strlen(at + 2) + 1);
    }
    return field;
}

static void play(char **field)
{
    sandbox_options options = {.size = sizeof options};
    const char *input = unescape(field[3]);
    sandbox_command command = {
        .size = sizeof command, .input = input, .input_length = strlen(input)};
    const char *name = strsep(&field[1], "=");
    if (field[1])
        OK(sandbox_options_set(&options, name, field[1], &err));
    name = strsep(&field[2], "=");
    if (field[2])
        OK(sandbox_command_set(&command, name, field[2], &err));

    const sandbox_result *result =
        run(new_box(&options, NULL), ARGV("sh", "-c", field[4]), &command);
    SAME(text("%s: %s %d [%s] %s", field[0], sandbox_reason_name(result->reason), result->exit_code,
              result->out.data, sandbox_limit_name(result->limits_hit) ?: "-"),
         text("%s: %s %s [%s] %s", field[0], field[5], field[6], unescape(field[7]), field[8]));
}

Test(exec, shared_scenarios)
{
    char *rest = keep(strdup(read_host(kit("scenarios.tsv"))));
    int played = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *fields[9];
        if (line[0] == '#' || line[0] == '\0')
            continue;
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&line, "\t");
        if (in_place() && strstr("workspace cwd read_only_tree scratch_size tmp_size", fields[0]))
            continue; /* paths and scratch space, which levels.c has for that level */
        play(fields);
        played++;
    }
    cr_assert_gt(played, 10);
}

Test(exec, arguments_reach_the_program_untouched)
{
    const sandbox_result *result =
        run(new_box(NULL, NULL), ARGV("printf", "[%s]", "a b", "", "$HOME;*", "\xff"), NULL);
    SAME(result->out.data, "[a b][][$HOME;*][\xff]");
    cr_assert(result->ok && result->out.cut == result->out.length && result->err.length == 0);
}

Test(exec, environment_merges_and_unsets)
{
    sandbox *box = new_box(OPTIONS(.env = ARGV("A=1", "B=1", "LANG", "PATH=/usr/bin", "HOME",
                                               "TMPDIR", "GIT_CONFIG_SYSTEM")),
                           NULL);
    SAME(run(box, ARGV("env"), COMMAND(.env = ARGV("B=2", "USER", "C=x", "C==y")))->out.data,
         "LOGNAME=agent\nA=1\nPATH=/usr/bin\nB=2\nC==y\n");
    ENDED(run(box, ARGV("env"), COMMAND(.env = ARGV("PATH=/none"))), SANDBOX_REASON_EXEC_FAILED,
          127);
}

Test(exec, commands_share_the_sandboxs_files)
{
    sandbox *box = new_box(NULL, NULL);
    cr_assert(sh(box, "mkdir d; echo 'pwd' > d/script; chmod +x d/script")->ok);
    SAME(run(box, ARGV("./script"), COMMAND(.cwd = "d"))->out.data,
         text("%s/d\n", workspace_of(box)));
}

Test(exec, a_program_that_cannot_start_is_a_result)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_result *missing = run(box, ARGV("no-such\x1b[2J"), NULL);
    ENDED(missing, SANDBOX_REASON_EXEC_FAILED, 127);
    HAS(missing->message, "no-such\\x1b[2J: no such program");
    ENDED(run(box, ARGV("/etc/passwd"), NULL), SANDBOX_REASON_EXEC_FAILED, 126);
    HAS(run(box, ARGV("true"), COMMAND(.cwd = "gone"))->message, "can't start in gone");
    ENDED(sh(box, "exit 127"), SANDBOX_REASON_EXITED, 127);
}

Test(exec, unread_input_is_no_error)
{
    const sandbox_command *fed = COMMAND(.input = pattern(4 * MIB), .input_length = 4 * MIB);
    cr_assert(run(new_box(NULL, NULL), ARGV("true"), fed)->ok);
}

Test(exec, a_one_mebibyte_argv_works_and_more_than_the_kernel_takes_is_refused)
{
    sandbox *box = new_box(NULL, NULL);
    sandbox_result *result = NULL;
    const char *argv[70] = {"sh", "-c", "echo $# ${#16}", "sh"};
    for (int i = 4; i < 20; i++)
        argv[i] = text("%65536s", "");
    SAME(run(box, argv, NULL)->out.data, "16 65536\n");
    for (int i = 20; i < 69; i++)
        argv[i] = argv[4];
    FAILS(sandbox_exec(box, argv, NULL, &result, &err), SANDBOX_ERR_POLICY, "2 MiB");
    FAILS(sandbox_exec(box, ARGV("echo", text("%3000000s", "")), NULL, &result, &err),
          SANDBOX_ERR_POLICY, "argv[1] is too long");
    cr_assert(err.errnum == E2BIG && !result);
}

Test(exec, bad_input_is_named_and_leaves_nothing)
{
    const char *lock = host_file("lock", "");
    sandbox *box = new_box(NULL, ARGV(lock));
    sandbox *other = NULL;
    sandbox_result *result = NULL;
    read_until(spawn(box, "exec $probe lock $lock", NULL), "ok\n");
    pid_t spawner = ancestor_of(holder_of(lock), 4);
    size_t descriptors = count_descriptors();
    const char *mounts = read_host("/proc/self/mountinfo");

    FAILS(sandbox_create(NULL, NULL, &err), SANDBOX_ERR_POLICY, "NULL");
    FAILS(sandbox_create(&(sandbox_options){.memory = MIB}, &other, &err), SANDBOX_ERR_POLICY,
          "size");
    FAILS(sandbox_create(OPTIONS(.mount_count = 1), &other, &err), SANDBOX_ERR_POLICY, "NULL");
    FAILS(try_box(OPTIONS(.memory = 512), NULL, &other), SANDBOX_ERR_POLICY, "did you mean 512m");
    FAILS(try_box(OPTIONS(.env = ARGV("=x")), NULL, &other), SANDBOX_ERR_POLICY, "no name");
    FAILS(try_box(OPTIONS(.cgroup_parent = "/usr"), NULL, &other), SANDBOX_ERR_POLICY,
          "not a cgroup");
    FAILS(try_box(OPTIONS(.open_files = 1 << 30), NULL, &other), SANDBOX_ERR_UNAVAILABLE,
          "hard limit");
    FAILS(try_box(NULL, ARGV(lock, "/no/such"), &other), SANDBOX_ERR_POLICY, "/no/such");
    FAILS(try_box(NULL, ARGV(text("%s:/usr/new", lock)), &other),
          in_place() ? SANDBOX_ERR_UNAVAILABLE : SANDBOX_ERR_POLICY, "/usr/new");
    FAILS(sandbox_exec(NULL, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_POLICY, "NULL");
    FAILS(sandbox_exec(box, NULL, NULL, &result, &err), SANDBOX_ERR_POLICY, "argv");
    FAILS(sandbox_exec(box, ARGV("true"), NULL, NULL, &err), SANDBOX_ERR_POLICY, "NULL");
    FAILS(sandbox_exec(box, ARGV("true"), COMMAND(.input_length = 1), &result, &err),
          SANDBOX_ERR_POLICY, "input");
    FAILS(sandbox_exec(box, ARGV("true"), COMMAND(.timeout = -1), &result, &err),
          SANDBOX_ERR_POLICY, "timeout");
    cr_assert(!other && sandbox_destroy(NULL, NULL) == 0 &&
              sandbox_exec(NULL, NULL, NULL, NULL, NULL) < 0);

    cr_assert_eq(count_descriptors(), descriptors);
    SAME(read_host("/proc/self/mountinfo"), mounts);
    /* A keeper that failed exits just after it has said so. One spare may stay. */
    SAME(on_host(text("for i in $(seq 200); do [ $(wc -w < /proc/%d/task/%d/children) -le 2 ] && "
                      "exit; sleep 0.05; done; echo left",
                      spawner, spawner)),
         "");
    SAME(on_host("for c in $(find /sys/fs/cgroup -name agentbox-$(stat -Lc %i "
                 "/proc/self/ns/pid)-\\* 2>/dev/null); do "
                 "[ -d /proc/${c##*-} ] || { sleep 1; [ ! -d $c ]; } || echo $c; done"),
         "");
}

Test(exec, summary_shows_output_and_the_ending)
{
    char summary[16385];
    const sandbox_result *result =
        sh(new_box(NULL, NULL), "printf 'a\\033\\377'; echo b >&2; exit 2");
    sandbox_summary(result, summary, sizeof summary);
    SAME(summary, "a\\x1b\\xff\n[stderr]\nb\n[exited with status 2]");
}

Test(exec, a_sandbox_sets_the_usual_cwd_and_timeouts)
{
    sandbox *box = new_box(OPTIONS(.cwd = "sub", .spawn_timeout = 0.2), NULL);
    sandbox_info info = {sizeof info};
    OK(sandbox_get_info(box, &info, &err));
    cr_assert(info.spawn_timeout == 0.2 && info.exec_timeout == 30);
    ENDED(sh(box, "pwd"), SANDBOX_REASON_EXEC_FAILED, 126);
    OK(sandbox_mkdir(box, "sub", 0, &err));
    SAME(inside(box, "pwd"), text("%s/sub\n", info.workspace));
    SAME(value_of(box, "import os; os.getcwd()"), text("'%s/sub'", info.workspace));
    SAME(run(box, ARGV("pwd"), COMMAND(.cwd = "."))->out.data, text("%s\n", info.workspace));

    const sandbox_result *result = finish(spawn(box, "sleep 100", NULL));
    ENDED(result, SANDBOX_REASON_TIMEOUT, 124);
    SAME(result->sandbox_id, info.id);
    cr_assert_eq(result->size, sizeof *result);
    ENDED(finish(spawn(box, "sleep 0.4", COMMAND(.timeout = SANDBOX_FOREVER))),
          SANDBOX_REASON_EXITED, 0);
    FAILS(try_box(OPTIONS(.cwd = ""), NULL, &box), SANDBOX_ERR_POLICY, "cwd is empty");
}
