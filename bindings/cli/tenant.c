/* agentbox tenant: what a tenant has used, and a reset of its budgets. */
#include "cli.h"
#include "object.h"

static void print_json(const char *name, const sandbox_tenant_usage *usage)
{
    struct object object = begin_object(stdout);
    put_text(&object, "tenant", name);
    put_number(&object, "sandboxes", usage->sandboxes);
    put_number(&object, "execs", usage->execs);
    put_seconds(&object, "cpu_time", usage->cpu_time);
    end_object(&object);
}

/* A reset shows what it wipes out, which is the bill for the period that it ends. */
int tenant(const struct order *order)
{
    sandbox_error err;
    sandbox_tenant_usage usage = {.size = sizeof usage};
    sandbox_store store = {sizeof store, .state_folder = value_of(order, "state-folder"),
                           .tenant = order->operands[0]};
    bool reset = order->verb->bit == TENANT_RESET;
    if ((reset ? sandbox_tenant_reset : sandbox_tenant_get_usage)(&store, &usage, &err) < 0)
        fail_with(&err);
    if (is_on(order, "json"))
        print_json(store.tenant, &usage);
    else
        printf("Tenant     %s\nSandboxes  %llu alive\nCommands   %llu\nCPU time   %.3fs\n%s",
               store.tenant, (unsigned long long)usage.sandboxes, (unsigned long long)usage.execs,
               usage.cpu_time, reset ? "Its commands and CPU time now count from zero.\n" : "");
    finish_output("the tenant's usage");
    return 0;
}
