/* Pools, at either level. templates.c has what only forks of a template do. */
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>

#include "support.h"

SUITE(pools);

static sandbox_pool_info info_of(sandbox_pool *pool)
{
    sandbox_pool_info info = {sizeof info};
    OK(sandbox_pool_get_info(pool, &info, &err));
    return info;
}

static void await_ready(sandbox_pool *pool, uint64_t count)
{
    for (int tries = 0; info_of(pool).ready != count; tries++) {
        cr_assert_lt(tries, patience() * 1000);
        usleep(1000);
    }
}

Test(pools, each_sandbox_is_fresh_and_the_pool_refills)
{
    size_t descriptors = count_descriptors();
    sandbox_pool *pool = new_pool(OPTIONS(.env = ARGV("A=b")), POOLING(.pool_size = 2));
    sandbox *boxes[6];
    cr_assert_eq(info_of(pool).ready, 2);
    for (size_t i = 0; i < COUNT(boxes); i++) /* more than are ready */
        OK(sandbox_pool_begin_acquire(pool, NULL, &boxes[i], &err));
    for (size_t i = 0; i < COUNT(boxes); i++)
        SAME(inside(boxes[i], "echo $A; ls . ~ ${TMPDIR-/tmp} | grep -c mark; touch mark ~/mark "
                              "${TMPDIR-/tmp}/mark; pwd"),
             text("b\n0\n%s\n", workspace_of(boxes[i])));
    await_ready(pool, 2);
    OK(destroy_pool(pool));
    for (size_t i = 0; i < COUNT(boxes); i++) {
        SAME(inside(boxes[i], "ls"), "mark\n");
        OK(sandbox_destroy(boxes[i], &err));
    }
    cr_assert_leq(count_descriptors(), descriptors + 1); /* the link to the spawner */
}

Test(pools, preloaded_modules_are_there_and_runs_share_nothing)
{
    sandbox_pool *pool =
        new_pool(NULL, POOLING(.pool_size = 1, .preload = ARGV("this", "random", "xml.sax")));
    const char *before = "";
    cr_assert_eq(!!info_of(pool).template_problem[0], in_place() || nested(), "%s",
                 info_of(pool).template_problem);
    for (int i = 0; i < 3; i++) {
        sandbox *box = acquire(pool, NULL);
        const sandbox_result *result = run_code(
            box, "import os, sys; 'xml.sax' in sys.modules, hasattr(os, 'mark'), os.listdir()",
            NULL);
        SAME(result->text, "(True, False, [])");
        SAME(result->out.data, "");
        SAME(value_of(box, "os.getcwd(), os.access(os.environ['HOME'], os.W_OK)"),
             text("('%s', True)", workspace_of(box)));
        const char *chance =
            value_of(box, "os.mark = open('mark', 'w'); import random; random.random()");
        cr_assert_str_neq(chance, before);
        before = chance;
        SAME(inside(box, "ls"), "mark\n");
        cr_assert(run_code(box, "os.abort()", NULL)->state_lost);
        SAME(value_of(box, "import sys; 'xml.sax' in sys.modules"), "True");
        OK(destroy(box));
    }
}

Test(pools, interpreters_are_started_ahead_once_one_has_been_needed)
{
    sandbox_usage usage = {sizeof usage};
    sandbox_pool *pool = new_pool(NULL, POOLING(.pool_size = 1));
    for (int round = 0; usage.pids == 0; round++) {
        sandbox *box = acquire(pool, NULL);
        OK(sandbox_get_usage(box, &usage, &err));
        cr_assert(usage.pids == 0 ? round < 5 : round > 0);
        SAME(value_of(box, "6 * 7"), "42");
    }
    pool = new_pool(OPTIONS(.env = ARGV("PATH=/nowhere")), POOLING(.pool_size = 1));
    for (int round = 0; round < 4; round++)
        ENDED(run_code(acquire(pool, NULL), "1", NULL), SANDBOX_REASON_EXEC_FAILED, 127);
}

Test(pools, labels_log_and_lifetime_start_at_hand_out)
{
    sandbox_info info = {sizeof info};
    sandbox_result *result = NULL;
    sandbox_pool *pool =
        new_pool(OPTIONS(.audit = host_path("log"), .labels = ARGV("app=a", "user=none"),
                         .lifetime = patience() / 10, .state_folder = host_path("state")),
                 POOLING(.pool_size = 2, .preload = ARGV("os")));
    usleep((useconds_t)(patience() * 110000));
    SAME(read_host(host_path("log")), "");
    sandbox *box = acquire(pool, LEASE(.labels = ARGV("user=u1"), .quick_destroy = 1));
    OK(sandbox_get_info(box, &info, &err));
    const char *id = text("%s", info.id);
    SAME(value_of(box, "1"), "1");
    const sandbox_result *late = run_code(box, "import time; time.sleep(99)", NULL);
    ENDED(late, SANDBOX_REASON_TIMEOUT, 124);
    cr_assert(late->limits_hit & SANDBOX_LIMIT_LIFETIME);
    FAILS(sandbox_run_code(box, "1", NULL, &result, &err), SANDBOX_ERR_BUDGET, "lifetime");
    SAME(err.labels, "{\"app\":\"a\",\"user\":\"u1\"}");
    OK(destroy(box));
    OK(destroy_pool(pool));
    SAME(in_log("*(r['event'] for r in R), {r['sandbox_id'] + r['labels']['user'] for r in R}"),
         text("create start exec start exec alert destroy {'%su1'}", id));
}

Test(pools, a_cell_right_after_the_hand_out_is_logged)
{
    sandbox_pool *pool =
        new_pool(OPTIONS(.audit = host_path("log"), .state_folder = host_path("state")),
                 POOLING(.pool_size = 1, .preload = ARGV("os")));
    for (int i = 0; i < 25; i++) {
        sandbox *box = acquire(pool, NULL);
        value_of(box, "1");
        OK(destroy(box));
    }
    SAME(in_log("[r['event'] for r in R] == 25 * ['create', 'start', 'exec', 'destroy']"), "True");
}

Test(pools, ready_sandboxes_hold_a_tenants_seats)
{
    sandbox *box = NULL;
    sandbox_tenant_usage usage = {sizeof usage};
    const char *state = host_path("state");
    sandbox_pool *pool =
        new_pool(OPTIONS(.tenant = "a", .tenant_sandboxes = 2, .state_folder = state),
                 POOLING(.pool_size = 3));
    cr_assert_eq(info_of(pool).ready, 2);
    for (int i = 0; i < 8; i++) {
        box = acquire(pool, LEASE(.quick_destroy = 1));
        SAME(inside(box, "echo hi"), "hi\n");
        OK(destroy(box));
    }
    FAILS(sandbox_pool_acquire(pool, LEASE(.labels = ARGV("tenant=b")), &box, &err),
          SANDBOX_ERR_POLICY, "differs");
    sandbox *held[] = {acquire(pool, NULL), acquire(pool, NULL)};
    FAILS(sandbox_pool_acquire(pool, NULL, &box, &err), SANDBOX_ERR_CAPACITY, "tenant_sandboxes");
    OK(destroy(held[0]));
    OK(destroy(acquire(pool, NULL)));
    OK(destroy_pool(pool));
    OK(sandbox_tenant_get_usage(TENANT_IN(state, "a"), &usage, &err));
    cr_assert(usage.sandboxes == 1 && usage.execs == 8);
}

Test(pools, a_refill_leaves_the_tenants_settings_as_they_are)
{
    sandbox_result *result = NULL;
    const char *state = host_path("state");
    sandbox_pool *pool =
        new_pool(OPTIONS(.tenant = "a", .tenant_exec_budget = 100, .state_folder = state),
                 POOLING(.pool_size = 1));
    sandbox *box =
        new_box(OPTIONS(.tenant = "a", .tenant_exec_budget = 1, .state_folder = state), NULL);
    acquire(pool, NULL);
    await_ready(pool, 1);
    sh(box, "true");
    FAILS(sandbox_exec(box, ARGV("true"), NULL, &result, &err), SANDBOX_ERR_BUDGET,
          "tenant_exec_budget");
}

static void *use(void *pool)
{
    for (int i = 0; i < 6; i++) {
        sandbox *box = acquire(pool, LEASE(.quick_destroy = 1));
        SAME(value_of(box, "open('once', 'x').name"), "'once'");
        OK(destroy(box));
    }
    return NULL;
}

Test(pools, threads_never_get_the_same_sandbox)
{
    pthread_t threads[4];
    sandbox_pool *pool = new_pool(NULL, POOLING(.pool_size = 2, .preload = ARGV("os")));
    for (size_t i = 0; i < COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, use, pool), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

Test(pools, a_forked_host_gets_none_of_its_parents)
{
    sandbox *box = NULL;
    int status = 0;
    sandbox_pool *pool = new_pool(NULL, POOLING(.pool_size = 1));
    pid_t child = fork();
    if (child == 0)
        _exit(sandbox_pool_acquire(pool, NULL, &box, &err) != SANDBOX_ERR_LOST ||
              !strstr(err.message, "must make its own") || sandbox_pool_destroy(pool, &err) != 0);
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    cr_assert_eq(info_of(pool).ready, 1);
    SAME(inside(acquire(pool, NULL), "echo mine"), "mine\n");
}

Test(pools, halves_and_refusals)
{
    sandbox_pool *pool = NULL;
    sandbox *box = NULL;
    FAILS(try_pool(NULL, POOLING(.pool_size = 257), &pool), SANDBOX_ERR_POLICY, "at most 256");
    FAILS(try_pool(OPTIONS(.memory = 512), NULL, &pool), SANDBOX_ERR_POLICY, "did you mean 512m");
    FAILS(try_pool(NULL, POOLING(.preload = ARGV("os;1")), &pool), SANDBOX_ERR_POLICY,
          "not a module's name");
    FAILS(try_pool(NULL, POOLING(.pool_size = 1, .preload = ARGV("pandsa")), &pool),
          SANDBOX_ERR_POLICY, "preload: importing pandsa raised ModuleNotFoundError");
    FAILS(try_pool(OPTIONS(.env = ARGV("PATH=/nowhere")), POOLING(.preload = ARGV("os")), &pool),
          SANDBOX_ERR_UNAVAILABLE, "python3 can't be started");

    OK(sandbox_pool_begin(OPTIONS(.isolation = LEVEL), NULL, &pool, &err));
    while (sandbox_pool_wait(pool, 0, &err) == SANDBOX_ERR_AGAIN)
        poll(&(struct pollfd){sandbox_pool_fd(pool), POLLIN, 0}, 1, -1);
    cr_assert_eq(info_of(pool).ready, 4);
    OK(sandbox_pool_stop(pool, &err));
    FAILS(sandbox_pool_acquire(pool, NULL, &box, &err), SANDBOX_ERR_LOST, "stopped");
    OK(sandbox_pool_wait(pool, SANDBOX_FOREVER, &err));
    OK(sandbox_pool_destroy(pool, &err));
}
