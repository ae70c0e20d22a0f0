/* A tenant with one seat: the cap holds, each command is charged, and the seat comes back. */
#include <string.h>
#include <unistd.h>

#include "catalog.h"
#include "steps.h"

static const sandbox_store store = {sizeof store, .state_folder = "out/state", .tenant = "acme"};

static void configure(void)
{
    options.state_folder = store.state_folder;
    options.tenant = store.tenant;
    options.tenant_sandboxes = 1;
    options.tenant_exec_budget = 100;
    options.tenant_cpu_budget = 100;
    if (has_cgroups()) {
        options.tenant_memory = 256 << 20;
        options.tenant_pids = 512;
    }
}

static void add_seat(void)
{
    options.tenant_sandboxes = 2;
}

static int pass_the_cap(sandbox *box, const char *name)
{
    sandbox *other = NULL;
    sandbox_tenant_usage usage = {.size = sizeof usage};
    (void)name;
    int status = sandbox_create(&options, &other, &err);
    sandbox_destroy(other, NULL);
    if (status < 0 && !strstr(err.message, "tenant_sandboxes"))
        return note_error("sandbox_create", status);
    CALL(sandbox_tenant_get_usage(&store, &usage, &err));
    if (status == SANDBOX_ERR_CAPACITY && usage.sandboxes == 1)
        return 0;
    /* The first sandbox may have died, and then its seat was free. */
    CALL(sandbox_wait(box, 0, &err));
    return run_script(box, "", "") ?: complain("wrong result: the tenant passed its cap");
}

/* A keeper that was killed or lost gives up its seat as it ends, and nothing announces that. */
static int await_seat(void)
{
    for (int tries = 0; tries < 200; tries++) {
        sandbox_tenant_usage usage = {.size = sizeof usage};
        sandbox_tenant_get_usage(&store, &usage, NULL);
        if (usage.sandboxes == 0)
            return 0;
        usleep(10000);
    }
    return complain("leaked a tenant's seat");
}

static int finish(void)
{
    return unexposed(await_seat);
}

static int keep_seat(sandbox *box, const char *name)
{
    (void)name;
    add_seat();
    return create_sandbox(&box);
}

static int forget_spending(sandbox *box, const char *name)
{
    return hear_witness(box, name) ?: sandbox_tenant_reset(&store, NULL, &err);
}

static const char *examine(const struct run *run)
{
    sandbox_tenant_usage usage = {.size = sizeof usage};
    sandbox_tenant_get_usage(&store, &usage, NULL);
    return usage.execs < run->commands ? "a command ran uncharged" : NULL;
}

const struct feature tenants = {
    {"tenants", pass_the_cap, ROLE(HOST) | ROLE(KEEPER), .whole_life = true, .logged = true,
     .configure = configure, .finish = finish, .examine = examine},
    .killed = true,
    {{"a seat too many", "passed its cap", add_seat},
     {"a sandbox kept", "leaked a tenant's seat", .work = keep_seat},
     {"a reset", "uncharged", .work = forget_spending}},
};
