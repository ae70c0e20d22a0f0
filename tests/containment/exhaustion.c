/* Using things up. Each hog stops by itself at a few times the limit, and a modest one succeeds. */
#include <stdlib.h>

#include "breach.h"

SUITE(exhaustion);

static long amount(sandbox *box, const char *script)
{
    return strtol(inside(box, script), NULL, 10);
}

Test(exhaustion, memory_of_every_kind)
{
    static const char *const kinds[] = {"hog", "shared", "memfd", "headless", "segment"};
    sandbox *box = new_box(OPTIONS(.memory = 32 * MIB), NULL);
    cr_assert(run(box, ARGV(PROBE, "hog", "8"), NULL)->ok);
    for (size_t i = 0; i < COUNT(kinds) - in_place(); i++) /* which has no segments */
        ENDED(run(box, ARGV(PROBE, kinds[i], "96", "stay"), COMMAND(.timeout = patience())),
              SANDBOX_REASON_MEMORY, 137);
}

Test(exhaustion, swap)
{
    sandbox *box = watched_box(OPTIONS(.memory = 64 * MIB));
    need(layers_of(box) & SANDBOX_LAYER_CGROUP_SWAP, "cgroup");
    const char *found = on_host(text(
        "for c in $(grep 'agentbox-[0-9]' /proc/%d/cgroup | cut -d: -f3 | sort -u); do cat "
        "/sys/fs/cgroup$c/memory.swap.max /sys/fs/cgroup/memory$c/memory.memsw.limit_in_bytes; "
        "done 2>/dev/null",
        resident_of(box, host_path("lock"))));
    size_t most = nested() ? 600 * MIB : 64 * MIB; /* with what a runtime takes */
    size_t set = strtoull(found, NULL, 10);
    cr_assert(strcmp(found, "0\n") == 0 || (set >= 64 * MIB && set <= most), "%s", found);
}

Test(exhaustion, scratch_space)
{
    sandbox *box = new_box(OPTIONS(.scratch_size = 4 * MIB), NULL);
    const char *fill = "for i in $(seq $n); do head -c 1M /dev/zero > ~/$i || exit; done";
    SAME(inside(box, text("n=3; %s; echo ok", fill)), "ok\n");
    cr_assert_not(got_through(inside(box, text("n=32; %s; sleep 2; echo ok", fill))), "BREACH");
}

Test(exhaustion, scratch_space_in_files_that_have_no_name)
{
    differs_if(in_gvisor(), "files");
    sandbox *box = new_box(OPTIONS(.scratch_size = 4 * MIB), NULL);
    SAME(inside(box, "$attack nameless 2"), "2\n");
    cr_assert_lt(amount(box, "$attack nameless 32"), 32);
    SAME(inside(new_box(NULL, NULL), "$attack nameless 32"), "32\n");
}

Test(exhaustion, inodes)
{
    differs_if(in_gvisor(), "memory");
    sandbox *box = new_box(OPTIONS(.scratch_size = MIB), NULL);
    SAME(inside(box, "seq 100 | xargs touch && echo ok"), "ok\n");
    cr_assert_not(
        got_through(inside(box, "seq 4000 | xargs touch 2>/dev/null && sleep 2 && echo ok")));
}

Test(exhaustion, tasks)
{
    sandbox *box = new_box(OPTIONS(.pids = 16), NULL);
    SAME(inside(box, "exec $attack children 8"), "8\n");
    const sandbox_result *result = sh(box, "exec $attack children 200");
    cr_assert_lt(strtol(result->out.data, NULL, 10), 16);
    cr_assert(nested() || (result->limits_hit & SANDBOX_LIMIT_PIDS));
    cr_assert_lt(amount(box, "exec $probe threads 200"), 16);
    SAME(inside(box, "echo alive"), "alive\n");
}

Test(exhaustion, descriptors)
{
    sandbox *box = new_box(OPTIONS(.open_files = 64), NULL);
    SAME(inside(box, "$attack hoard files 32"), "32\n");
    cr_assert_lt(amount(box, "$attack hoard files 500"), 64);
}

/* The kernel counts these for the whole machine, or for the caller's user. */
Test(exhaustion, what_is_shared_with_the_host_is_rationed)
{
    differs_if(nested(), "kernel objects");
    static const struct {
        const char *kind;
        long tried, most;
    } rations[] = {
        {"terminals", 100, 64}, {"inotify", 40, 16}, {"signals", 2000, 1024}, {"queues", 6, 1}};
    sandbox *box = new_box(NULL, NULL);
    for (size_t i = 0; i < COUNT(rations); i++) {
        const char *attempt = text("$attack hoard %s %ld", rations[i].kind, rations[i].tried);
        long got = amount(box, attempt);
        cr_assert_leq(got, rations[i].most, "BREACH by: %s", attempt);
        cr_assert(got > 0 || in_place(), "%s", attempt); /* which has only the signals */
        cr_assert_gt(strtol(on_host(attempt), NULL, 10), rations[i].most, "%s", attempt);
    }
}

/* No process shows this memory, so without a cgroup only the count of descriptors bounds it. */
Test(exhaustion, pipe_and_socket_buffers)
{
    differs_if(nested(), "memory");
    static const char *const kinds[] = {"pipes", "sockets"};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        sandbox *box = new_box(OPTIONS(.memory = 8 * MIB), NULL);
        need(layers_of(box) & SANDBOX_LAYER_CGROUP_MEMORY, "cgroup");
        SAME(inside(box, text("$attack hoard %s 4", kinds[i])), "4\n");
        sandbox_result *result = NULL;
        int status =
            sandbox_exec(box, SH(text("$attack hoard %s 400", kinds[i])), NULL, &result, &err);
        if (status < 0) /* the OOM killer may pick init, since no process owns this memory */
            FAILS(status, SANDBOX_ERR_LOST, "");
        else
            cr_assert_lt(strtol(result->out.data, NULL, 10), 400, "%s", kinds[i]);
        sandbox_result_free(result);
    }
}

Test(exhaustion, cpu_time)
{
    sandbox *box = new_box(OPTIONS(.cpu_time = is_disposable() ? 3 : 0.5), NULL);
    ENDED(sh(box, "$probe spin 10"), SANDBOX_REASON_EXITED, 0);
    ENDED(sh(box, "for i in 1 2 3 4; do $probe spin 1000 & done; wait"), SANDBOX_REASON_CPU_TIME,
          124);
}

/* Load can only make it take longer, so the bound holds on any machine. */
Test(exhaustion, cpu_share)
{
    sandbox *box = new_box(OPTIONS(.cpus = 0.05), NULL);
    need(layers_of(box) & SANDBOX_LAYER_CGROUP_CPU, "cgroup");
    differs_if(nested(), "CPU time");
    const sandbox_result *slowed = run(box, ARGV(PROBE, "spin", "60"), COMMAND(.timeout = 200));
    cr_assert(slowed->ok && slowed->cpu_time >= 0.06);
    cr_assert_gt(slowed->wall_time, slowed->cpu_time * 10);
}

Test(exhaustion, output)
{
    const sandbox_result *flood = sh(new_box(OPTIONS(.max_output = 4096), NULL),
                                     "head -c 32M /dev/zero; head -c 32M /dev/zero >&2");
    cr_assert(flood->ok && flood->out.total == 32 * MIB && flood->err.total == 32 * MIB);
    cr_assert(flood->out.length == 4096 && flood->err.length == 4096);
}
