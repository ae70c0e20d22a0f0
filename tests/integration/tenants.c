/* Caps and budgets that sandboxes share. */
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#include "support.h"

SUITE(tenants);

#define OF(name, ...) OPTIONS(.tenant = (name), .state_folder = host_path("state"), __VA_ARGS__)

static sandbox_tenant_usage usage_of(const char *tenant)
{
    sandbox_tenant_usage usage = {.size = sizeof usage};
    OK(sandbox_tenant_get_usage(TENANT_IN(host_path("state"), tenant), &usage, &err));
    return usage;
}

static void need_cgroups(void)
{
    need(layers_of(new_box(NULL, NULL)) & SANDBOX_LAYER_CGROUP_MEMORY, "cgroup");
}

/* Another process, with a spawner of its own, holds a sandbox until it is killed. */
static pid_t hold_elsewhere(const sandbox_options *options, const char *script)
{
    int ends[2];
    char byte = 0;
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    pid_t child = fork();
    if (child == 0) {
        read_until(spawn(new_box(options, NULL), script, NULL), "ok\n");
        alarm(100);
        _exit(write(ends[1], "", 1) == 1 ? pause() : 1);
    }
    close(ends[1]);
    cr_assert_eq(read(ends[0], &byte, 1), 1);
    close(ends[0]);
    return child;
}

static void end(pid_t holder)
{
    cr_assert(kill(holder, SIGKILL) == 0 && waitpid(holder, NULL, 0) == holder);
}

static void await_silence(const char *script)
{
    for (int tenths = 0; on_host(script)[0]; tenths++) {
        cr_assert_lt(tenths, patience() * 10, "%s", on_host(script));
        usleep(100000);
    }
}

Test(tenants, live_sandboxes_are_counted_across_processes)
{
    sandbox *box = NULL;
    pid_t holder = hold_elsewhere(OF("a", .tenant_sandboxes = 2), "echo ok");
    sandbox *second = new_box(OF("a"), NULL);
    FAILS(try_box(OF("a"), NULL, &box), SANDBOX_ERR_CAPACITY, "raise tenant_sandboxes");
    SAME(err.labels, "{\"tenant\":\"a\"}");
    cr_assert(usage_of("a").sandboxes == 2 &&
              sh(new_box(OF("b", .tenant_sandboxes = 1), NULL), "true")->ok);
    for (int i = 0; i < 20; i++) { /* the seat is free as soon as destroy returns */
        OK(destroy(second));
        second = new_box(OF("a"), NULL);
    }
    end(holder);
    for (int tenths = 0; try_box(OF("a"), NULL, &box) < 0; tenths++) {
        cr_assert_lt(tenths, patience() * 10);
        usleep(100000);
    }
    new_box(OF("a", .tenant_sandboxes = SANDBOX_UNLIMITED), NULL);
}

Test(tenants, four_workers_spend_an_exec_budget_exactly)
{
    sandbox_result *result = NULL;
    sandbox *box = new_box(OF("a", .tenant_exec_budget = 101), NULL);
    int ran = 0;
    for (int i = 0; i < 4; i++) {
        if (fork() != 0)
            continue;
        int status = try_box(OF("a"), NULL, &box);
        while (status == 0 && ran < 200 &&
               (status = sandbox_exec(box, ARGV("true"), NULL, &result, &err)) == 0)
            ran++;
        _exit(status == SANDBOX_ERR_BUDGET ? ran : 255);
    }
    for (int status = 0; wait(&status) > 0;)
        ran += WEXITSTATUS(status);
    cr_assert(ran == 101 && usage_of("a").execs == 101, "%d", ran);
    FAILS(sandbox_exec(box, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_BUDGET,
          "tenant_exec_budget");
    OK(sandbox_write_file(box, "f", "x", 1, &err));
    sandbox_tenant_usage wiped = {sizeof wiped};
    FAILS(
        sandbox_tenant_reset(TENANT_IN(host_path("state"), "a"), &(sandbox_tenant_usage){0}, &err),
        SANDBOX_ERR_POLICY, "sizeof");
    OK(sandbox_tenant_reset(TENANT_IN(host_path("state"), "a"), &wiped, &err));
    cr_assert(wiped.execs == 101 && wiped.cpu_time > 0 && usage_of("a").execs == 0);
    SAME(inside(box, "cat f"), "x");
}

Test(tenants, a_spent_cpu_budget_ends_commands_and_daemons)
{
    sandbox *box = NULL;
    sandbox_result *result = NULL;
    const double budget = is_disposable() || nested() ? 5 : 1;
    const char *lock = host_file("lock", "");
    sandbox *idle = new_box(OF("a", .tenant_cpu_budget = budget), ARGV(lock));
    read_until(
        spawn(idle,
              text("$probe lock %s > held & until grep -qs ok held; do sleep 0.01; done; echo ok",
                   lock),
              NULL),
        "ok\n");
    const sandbox_result *spun = sh(new_box(OF("a"), NULL), "$probe spin 30000");
    ENDED(spun, SANDBOX_REASON_CPU_TIME, 124);
    HAS(spun->message, "raise tenant_cpu_budget");
    sandbox_usage left = {.size = sizeof left, .pids = 1};
    while (in_gvisor() && left.pids > 0) /* where it takes a command to see a lock */
        OK(sandbox_get_usage(idle, &left, &err));
    if (!in_gvisor())
        await_unlocked(lock);
    cr_assert_geq(usage_of("a").cpu_time, budget);
    FAILS(sandbox_exec(idle, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_BUDGET,
          "tenant_cpu_budget");
    FAILS(try_box(OF("a"), NULL, &box), SANDBOX_ERR_BUDGET, "tenant_cpu_budget");
    cr_assert(sh(new_box(OF("b"), NULL), "true")->ok);
    cr_assert(sh(new_box(OF("a", .tenant_cpu_budget = 1000), NULL), "true")->ok);
}

Test(tenants, short_commands_are_charged_too)
{
    sandbox *box = new_box(OF("a"), NULL);
    for (int i = 0; i < 10; i++)
        run(box, ARGV(PROBE, "spin", "5"), NULL);
    cr_assert_geq(usage_of("a").cpu_time, 0.05);
}

Test(tenants, memory_is_shared_and_a_neighbour_goes_on)
{
    differs_if(nested(), "tenants");
    need_cgroups();
    sandbox *neighbour = new_box(OF("b", .tenant_memory = 128 * MIB), NULL);
    sandbox *box = new_box(OF("a", .tenant_memory = 128 * MIB), NULL);
    cr_assert(sh(box, "$probe hog 90")->ok);
    pid_t holder = hold_elsewhere(OF("a"), "$probe hog 50 stay & sleep 1; echo ok; wait");
    const sandbox_result *result = sh(new_box(OF("a"), NULL), "exec $probe hog 160");
    ENDED(result, SANDBOX_REASON_SIGNALED, 137);
    cr_assert_eq(result->limits_hit, SANDBOX_LIMIT_TENANT_MEMORY);
    cr_assert_lt(result->peak_memory, 120 * MIB);
    HAS(result->message, "raise tenant_memory");
    cr_assert(sh(neighbour, "$probe hog 90")->ok);
    cr_assert(sh(new_box(OF("a", .tenant_memory = 400 * MIB), NULL), "$probe hog 160")->ok);
    end(holder);
}

Test(tenants, tasks_are_shared_and_a_neighbour_goes_on)
{
    differs_if(nested(), "tenants");
    need_cgroups();
    sandbox *box = new_box(OF("a", .tenant_pids = 40), NULL);
    SAME(inside(box, "exec $probe threads 25"), "25\n");
    pid_t holder =
        hold_elsewhere(OF("a"), "for i in $(seq 20); do sleep 100 & done; echo ok; wait");
    const sandbox_result *result = sh(box, "exec $probe threads 25");
    cr_assert_lt(strtol(result->out.data, NULL, 10), 20);
    cr_assert_eq(result->limits_hit, SANDBOX_LIMIT_TENANT_PIDS);
    SAME(inside(new_box(OF("b", .tenant_pids = 40), NULL), "exec $probe threads 25"), "25\n");
    cr_assert_eq(sh(new_box(OF("b", .pids = 5), NULL), "exec $probe threads 25")->limits_hit,
                 SANDBOX_LIMIT_PIDS);
    end(holder);
}

/* Load can only make it take longer, so the bound holds on any machine. */
Test(tenants, cpu_is_shared)
{
    differs_if(nested(), "tenants");
    need_cgroups();
    sandbox *boxes[] = {new_box(OF("a", .tenant_cpus = 0.1), NULL), new_box(OF("a"), NULL),
                        new_box(OF("a"), NULL)};
    sandbox_job *jobs[COUNT(boxes)];
    struct timespec began;
    struct timespec ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (size_t i = 0; i < COUNT(boxes); i++)
        jobs[i] = spawn(boxes[i], "exec $probe spin 50", NULL);
    for (size_t i = 0; i < COUNT(boxes); i++)
        cr_assert(finish(jobs[i])->ok);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    cr_assert_gt(
        (double)(ended.tv_sec - began.tv_sec) + (double)(ended.tv_nsec - began.tv_nsec) / 1e9, 1.0);
}

/* Only cgroup v1 refuses to lower a quota beneath a live sandbox's. */
Test(tenants, a_create_that_fails_changes_no_cgroup)
{
    differs_if(nested(), "tenants");
    sandbox *box = NULL;
    need_cgroups();
    sandbox *live = new_box(OF("a", .tenant_memory = 64 * MIB, .tenant_cpus = 2), NULL);
    int status = try_box(OF("a", .tenant_memory = 400 * MIB, .tenant_cpus = 0.9), NULL, &box);
    cr_assert_eq(sh(live, "exec $probe hog 96")->ok, status == 0);
}

Test(tenants, the_cgroup_has_the_requests_and_goes_with_the_last_sandbox)
{
    need_cgroups();
    const char *name = text("t%d", getpid());
    const char *find = text("find /sys/fs/cgroup -name 'agentbox-tenant-%s-*' 2>/dev/null", name);
    const char *show = text("for c in $(%s); do cat $c/cpu.weight $c/cpu.shares $c/memory.low "
                            "$c/memory.soft_limit_in_bytes; done 2>/dev/null | sort -n | xargs",
                            find);
    OK(destroy(
        new_box(OF(name, .tenant_cpu_weight = 200, .tenant_memory_reservation = 64 * MIB), NULL)));
    await_silence(find);
    sandbox *box = new_box(OF(name), ARGV(host_file("lock", "")));
    const char *found = on_host(show);
    cr_assert(strcmp(found, "200 67108864\n") == 0 || strncmp(found, "2048 ", 5) == 0, "%s", found);
    read_until(spawn(box, "exec $probe lock $lock", NULL), "ok\n");
    cr_assert_eq(kill(ancestor_of(holder_of(host_path("lock")), 3), SIGKILL), 0);
    await_silence(find);
    cr_assert_eq(usage_of(name).sandboxes, 0);
}

Test(tenants, a_cap_that_cannot_be_held_is_an_error)
{
    differs_if(nested(), "tenants");
    sandbox *box = NULL;
    if (layers_of(new_box(NULL, NULL)) & SANDBOX_LAYER_CGROUP_MEMORY)
        OK(try_box(OF("a", .tenant_memory = 64 * MIB), NULL, &box));
    else
        FAILS(try_box(OF("a", .tenant_memory = 64 * MIB), NULL, &box), SANDBOX_ERR_UNAVAILABLE,
              "tenant_memory needs a writable cgroup");
    OK(try_box(OF("a"), NULL, &box));
}

Test(tenants, a_diagnosis_spends_nothing)
{
    sandbox_diagnosis *diagnosis = NULL;
    new_box(OF("a"), NULL);
    OK(sandbox_doctor(OF("a", .isolation = LEVEL, .audit = host_path("log")), &diagnosis, &err));
    cr_assert(diagnosis->ok && usage_of("a").execs == 0 && access(host_path("log"), F_OK) != 0);
    sandbox_diagnosis_free(diagnosis);
}

Test(tenants, bad_options_are_named)
{
    sandbox *box = NULL;
    sandbox_tenant_usage usage = {.size = sizeof usage};
    FAILS(try_box(OF("../a"), NULL, &box), SANDBOX_ERR_POLICY, "letters");
    FAILS(try_box(OPTIONS(.tenant_pids = 9), NULL, &box), SANDBOX_ERR_POLICY, "give tenant");
    FAILS(try_box(OF("a", .labels = ARGV("tenant=b")), NULL, &box), SANDBOX_ERR_POLICY, "differs");
    FAILS_WITH(sandbox_tenant_get_usage(TENANT_IN(host_path("state"), "a"), &usage, &err), ENOENT);
    FAILS(try_box(OF("a"), ARGV(text("%s:rw", host_path(""))), &box), SANDBOX_ERR_POLICY,
          "could rewrite");
    FAILS(try_box(OF(NULL), ARGV(host_path("")), &box), SANDBOX_ERR_POLICY, "could lock");
    host_file("state/tenant-a", text("%05000d", 0));
    FAILS(try_box(OF("a"), NULL, &box), SANDBOX_ERR_UNAVAILABLE, "state/tenant-a");
    cr_assert_eq(chmod(host_path("state"), 0777), 0);
    FAILS(try_box(OF("b"), NULL, &box), SANDBOX_ERR_UNAVAILABLE, "no other can write");
}

/* As docs/tenants.md has it, so that no later release misreads a stored one. */
Test(tenants, a_ledger_of_the_first_format_opens)
{
    sandbox *box = NULL;
    const uint64_t figures[] = {1500000000, 7, [9] = 7};
    int file =
        open(text("%s/tenant-a", host_folder("state")), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(write(file, "agentbox tenant1", 16) > 0 && write(file, figures, sizeof figures) > 0 &&
              ftruncate(file, 4096) == 0 && close(file) == 0);
    cr_assert(usage_of("a").cpu_time == 1.5 && usage_of("a").execs == 7);
    FAILS(try_box(OF("a"), NULL, &box), SANDBOX_ERR_BUDGET, "tenant_exec_budget");
}

Test(tenants, a_limit_from_a_later_release_is_not_ignored)
{
    sandbox *box;
    OK(destroy(new_box(OF("a"), NULL)));
    on_host(
        text("printf '\\1' | dd of=%s bs=1 seek=152 conv=notrunc", host_path("state/tenant-a")));
    FAILS(try_box(OF("a"), NULL, &box), SANDBOX_ERR_UNAVAILABLE, "only a newer libagentbox");
}
