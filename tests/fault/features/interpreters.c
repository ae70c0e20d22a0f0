/* Cells, and pools with and without a template. In a cell the witness is the interpreter's child,
 * so it tells what confines the interpreter. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "catalog.h"
#include "steps.h"

static const sandbox_code_options code = {sizeof code, .timeout = 10};
static sandbox_pool_options pooling = {sizeof pooling, .pool_size = 1};
static sandbox_pool *pool;

/* An interpreter that couldn't start, or was killed, has said so in the result. */
static int note_failed_cell(const sandbox_result *result)
{
    if (result->state_lost && result->reason != SANDBOX_REASON_TIMEOUT)
        return note_setback("cell", result->message);
    return note_failed_command(result);
}

static int hear_in_cell(sandbox *box, const char *name)
{
    char source[PATH_MAX + 1024];
    RESULT *result = NULL;
    (void)name;
    (void)snprintf(source, sizeof source,
                   "import os\nr, w = os.pipe(); os.write(w, b'" CONTENT "'); os.close(w)\n"
                   "pid = os.posix_spawn('%s', ['witness', '%s'], {}, "
                   "file_actions=[(os.POSIX_SPAWN_DUP2, r, 0)])\n"
                   "os.close(r); assert os.waitpid(pid, 0)[1] == 0",
                   witness, our_namespaces);
    CALL(sandbox_run_code(box, source, &code, &result, &err));
    return result->ok ? take_testimony(result) : note_failed_cell(result);
}

static int keep_state(sandbox *box, const char *name)
{
    RESULT *first = NULL;
    RESULT *second = NULL;
    CALL(sandbox_run_code(box, "x = 21", &code, &first, &err));
    if (!first->ok)
        return note_failed_cell(first);
    CALL(sandbox_run_code(box, "x * 2", &code, &second, &err));
    if (!second->ok)
        return note_failed_cell(second);
    EXPECT(second->text && strcmp(second->text, "42") == 0);
    return hear_in_cell(box, name);
}

static void configure_pool(void)
{
    mount_beside_witness(NULL); /* a writable mount would rule out a template */
}

static void configure_template(void)
{
    static const char *const modules[] = {"errno", NULL};
    configure_pool();
    pooling.preload = modules;
}

static int acquire(sandbox **box)
{
    static const char *const labels[] = {"user=u", NULL};
    const sandbox_lease lease = {sizeof lease, labels};
    CALL(sandbox_pool_create(&options, &pooling, &pool, &err));
    CALL(sandbox_pool_acquire(pool, &lease, box, &err));
    return note_layers(*box);
}

static int destroy_pool(void)
{
    sandbox_pool *doomed = pool;
    pool = NULL;
    CALL(sandbox_pool_destroy(doomed, &err));
    return 0;
}

static void drop_log(void)
{
    options.audit = NULL;
}

const struct feature cells = {
    {"cells", keep_state, ROLE(HOST) | ROLE(KEEPER) | ROLE(RUNNER), .logged = true,
     .hear = hear_in_cell},
    .killed = true,
    {{"a cell with no log", "unlogged", drop_log},
     {"an interpreter with no limits", "rlimit", .role = RUNNER, .call = "prlimit64"}},
};

const struct feature pools = {
    {"pools", NULL, ROLE(HOST) | ROLE(STEWARD) | ROLE(KEEPER), .logged = true,
     .configure = configure_pool, .create = acquire, .finish = destroy_pool},
    .killed = true,
    {{"a lease with no log", "unlogged", drop_log},
     {"a ready sandbox with no filter", "Seccomp", .role = INIT, .call = "seccomp"}},
};

const struct feature templates = {
    {"templates", NULL, ROLE(STEWARD) | ROLE(TEMPLATE) | ROLE(KEEPER) | ROLE(RUNNER),
     .logged = true, .configure = configure_template, .create = acquire, .hear = hear_in_cell,
     .finish = destroy_pool},
    .killed = true,
    {{"a fork with no filter", "Seccomp", .role = TEMPLATE, .call = "seccomp"}},
};
