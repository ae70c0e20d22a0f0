/* Each limit acting, beside a control that stays within it. */
#include <stdlib.h>

#include "support.h"

SUITE(limits);

Test(limits, memory_of_every_kind_is_bounded)
{
    static const char *const kinds[] = {"hog", "shared", "memfd", "headless", "segment"};
    sandbox *box = new_box(OPTIONS(.memory = 48 * MIB), NULL);
    for (size_t i = 0; i < COUNT(kinds) - in_place(); i++) { /* which has no segments */
        const sandbox_result *killed = run(box, ARGV(PROBE, kinds[i], "128", "stay"), NULL);
        cr_assert_eq(killed->reason, SANDBOX_REASON_MEMORY, "%s: %s", kinds[i], killed->message);
        cr_assert(killed->exit_code == 137 && killed->limits_hit == SANDBOX_LIMIT_MEMORY);
        HAS(killed->message, "48MiB (raise memory)");
        cr_assert(run(box, ARGV(PROBE, kinds[i], "16"), NULL)->ok, "%s", kinds[i]);
    }
}

Test(limits, memory_covers_the_whole_tree_and_its_files)
{
    sandbox *box = new_box(OPTIONS(.memory = 64 * MIB), NULL);
    const sandbox_result *result =
        sh(box, "mkfifo f; $probe hog 40 stay > f & read x < f; $probe hog 40; kill -9 $!");
    cr_assert(result->limits_hit & SANDBOX_LIMIT_MEMORY, "%s", result->message);
    HAS(result->message, "a process was killed");

    differs_in_place("scratch space");
    box = new_box(OPTIONS(.memory = 64 * MIB), NULL);
    ENDED(run(box, ARGV(PROBE, "hog", "44"), NULL), SANDBOX_REASON_EXITED, 0);
    ENDED(sh(box, "head -c 30M /dev/zero > f; exec $probe hog 44 stay"), SANDBOX_REASON_MEMORY,
          137);
}

Test(limits, pages_shared_by_forks_count_once)
{
    ENDED(run(new_box(OPTIONS(.memory = 64 * MIB), NULL), ARGV(PROBE, "forked", "32"), NULL),
          SANDBOX_REASON_EXITED, 0);
}

Test(limits, a_new_command_dies_for_memory_before_an_older_server)
{
    sandbox *box = new_box(OPTIONS(.memory = 128 * MIB), NULL);
    sandbox_job *server = spawn(box, "exec $probe hog 90 stay", NULL);
    read_until(server, "ok\n");
    ENDED(run(box, ARGV(PROBE, "hog", "60", "stay"), NULL), SANDBOX_REASON_MEMORY, 137);
    cr_assert_eq(sandbox_job_wait(server, 0.1, NULL, &err), SANDBOX_ERR_AGAIN);
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(limits, small_processes_are_no_shield_for_a_hog)
{
    sandbox *box = new_box(OPTIONS(.memory = 64 * MIB), NULL);
    const sandbox_result *result = sh(box, "for i in $(seq 40); do sleep 100 & done; $probe "
                                           "headless 128 stay; jobs -p > j; wc -l < j");
    cr_assert(result->limits_hit & SANDBOX_LIMIT_MEMORY);
    HAS(result->out.data, "40\n");
}

Test(limits, files_alone_cannot_use_up_the_memory)
{
    differs_in_place("scratch space");
    sandbox *box = new_box(OPTIONS(.memory = 32 * MIB, .scratch_size = 64 * MIB), NULL);
    HAS(sh(box, "head -c 64M /dev/zero > f")->message, "24MiB (raise memory");
    cr_assert(sh(box, "rm f")->ok);
}

Test(limits, a_plain_sigkill_is_not_blamed_on_memory)
{
    ENDED(sh(new_box(NULL, NULL), "kill -KILL $$"), SANDBOX_REASON_SIGNALED, 137);
}

Test(limits, tasks_are_bounded_exactly)
{
    sandbox *box = new_box(OPTIONS(.pids = 16), NULL);
    const sandbox_result *within = run(box, ARGV(PROBE, "threads", "8"), NULL);
    SAME(within->out.data, "8\n");
    cr_assert_eq(within->limits_hit, 0);
    if (!(layers_of(box) & (SANDBOX_LAYER_OWN_USER | SANDBOX_LAYER_CGROUP_PIDS)))
        differs_in_place("tasks");
    const sandbox_result *beyond = run(box, ARGV(PROBE, "threads", "64"), NULL);
    SAME(beyond->out.data, "15\n");
    differs_if(nested(), "tasks");
    cr_assert_eq(beyond->limits_hit, SANDBOX_LIMIT_PIDS);
    HAS(beyond->message, "limit of 16 (raise pids)");
}

Test(limits, the_guest_sees_only_as_many_cpus_as_it_has)
{
    const char *script = in_place() ? "nproc; nproc" : "nproc; getconf _NPROCESSORS_ONLN";
    need(strtol(on_host("nproc"), NULL, 10) >= 2, "two CPUs");
    SAME(inside(new_box(NULL, NULL), script), "1\n1\n");
    SAME(inside(new_box(OPTIONS(.cpus = 1.5), NULL), script), "2\n2\n");
}

Test(limits, cpu_time_counts_the_whole_tree_and_not_sleep)
{
    sandbox *box = new_box(NULL, NULL);
    const sandbox_command *limited = COMMAND(.cpu_time = 1);
    const sandbox_result *killed =
        run(box, SH("for i in $(seq 40); do $probe spin 200; done"), limited);
    ENDED(killed, SANDBOX_REASON_CPU_TIME, 124);
    cr_assert_geq(killed->cpu_time, 1);
    ENDED(run(box, ARGV("sleep", "1.2"), limited), SANDBOX_REASON_EXITED, 0);
}

Test(limits, scratch_is_shared_and_ends_in_enospc)
{
    differs_in_place("scratch space");
    sandbox *box = new_box(OPTIONS(.memory = 32 * MIB), NULL);
    cr_assert(sh(box, "head -c 10M /dev/zero > /tmp/a")->ok);
    const sandbox_result *full = sh(box, "head -c 10M /dev/zero > /dev/shm/b");
    ENDED(full, SANDBOX_REASON_EXITED, 1);
    HAS(full->err.data, "No space left");
    HAS(full->message, "16MiB (raise memory, or scratch_size)");
    cr_assert_eq(sh(box, "rm /dev/shm/b")->exit_code, 0);
    cr_assert_eq(sh(box, "true")->limits_hit, 0);
}

Test(limits, open_files_cannot_be_raised)
{
    sandbox *box = new_box(OPTIONS(.open_files = 20), NULL);
    SAME(inside(box, "ulimit -n; ulimit -n 21 2>/dev/null || echo refused"), "20\nrefused\n");
    SAME(inside(new_box(NULL, NULL), "ulimit -n"), "1024\n");
}

Test(limits, output_keeps_its_head_and_tail)
{
    const char *input = pattern(MIB);
    sandbox *box = new_box(OPTIONS(.max_output = 1001), NULL);
    const sandbox_result *cut = run(box, ARGV("cat"), COMMAND(.input = input, .input_length = MIB));
    cr_assert(cut->ok && cut->truncated && cut->limits_hit == SANDBOX_LIMIT_MAX_OUTPUT);
    cr_assert(cut->out.length == 1001 && cut->out.cut == 501 && cut->out.total == MIB);
    cr_assert_eq(memcmp(cut->out.data, input, 501), 0);
    cr_assert_eq(memcmp(cut->out.data + 501, input + MIB - 500, 500), 0);
    cr_assert_not(run(box, ARGV("cat"), COMMAND(.input = input, .input_length = 1001))->truncated);
}

Test(limits, a_stream_is_capped_only_when_asked)
{
    sandbox *box = new_box(OPTIONS(.max_output = 4), NULL);
    SAME(read_until(spawn(box, "printf abcdefghij", NULL), NULL), "abcdefghij");
    sandbox_job *job = spawn(box, "printf abcdefghij", COMMAND(.max_output = 4));
    SAME(read_until(job, NULL), "abij");
    cr_assert(finish(job)->truncated && finish(job)->out.total == 10);
}

Test(limits, lifetime_ends_the_sandbox)
{
    sandbox_result *late = NULL;
    sandbox *box = new_box(OPTIONS(.lifetime = 2), NULL);
    const sandbox_result *result = sh(box, "echo before; sleep 60");
    ENDED(result, SANDBOX_REASON_TIMEOUT, 124);
    SAME(result->out.data, "before\n");
    HAS(result->message, "raise lifetime");
    FAILS(sandbox_exec(box, ARGV("true"), NULL, &late, &err), SANDBOX_ERR_BUDGET, "lifetime");
    FAILS(sandbox_wait(box, 0, &err), SANDBOX_ERR_BUDGET, "lifetime");
    OK(destroy(box));
}

Test(limits, every_limit_can_be_lifted)
{
    const uint64_t none = SANDBOX_UNLIMITED;
    sandbox *box = new_box(OPTIONS(.memory = none, .cpus = (double)none, .pids = none,
                                   .open_files = none, .tmp_size = none, .max_output = none),
                           NULL);
    SAME(inside(box, "$probe threads 300; head -c 9M /dev/zero > ${TMPDIR:-/tmp}/f && nproc"),
         text("300\n%s", on_host("nproc")));
}

Test(limits, usage_and_results_measure_what_ran)
{
    sandbox_usage usage = {.size = sizeof usage};
    sandbox *box = new_box(NULL, NULL);
    OK(sandbox_get_usage(box, &usage, &err));
    cr_assert(usage.pids == 0 && usage.memory < 16 * MIB && usage.scratch < MIB);

    const sandbox_result *result = sh(box, "$probe spin 300; $probe hog 24");
    cr_assert(result->cpu_time >= 0.3 && result->wall_time >= 0.8);
    cr_assert(result->peak_memory >= 24 * MIB && result->peak_memory < 48 * MIB);
    cr_assert_eq(result->peak_memory_exact != 0,
                 (layers_of(box) & SANDBOX_LAYER_CGROUP_MEMORY) && !nested());

    read_until(spawn(box, "head -c 8M /dev/zero > f; exec $probe hog 32 stay", NULL), "ok\n");
    OK(sandbox_get_usage(box, &usage, &err));
    cr_assert(usage.pids == 1 && usage.scratch >= 8 * MIB &&
              usage.memory >= (in_place() ? 32 : 39) * MIB);
    cr_assert(usage.cpu_time >= 0.28 && usage.age >= 0.8 && usage.peak_memory >= usage.memory);
}
