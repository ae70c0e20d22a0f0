/* agentbox tenant: what a tenant has used, and a reset of its budgets. */
#include <string.h>

#include "cli.h"
#include "escape.h"

#define USAGE "agentbox tenant usage|reset NAME [--json] [--state-folder PATH]"

struct query {
    const char *name, *folder;
    bool reset, json;
};

static struct query read_query(char **words)
{
    struct query query = {0};
    const struct word_flag flags[] = {
        {"--state-folder", &query.folder}, {"--json", .given = &query.json}, {0}};
    size_t count = read_words(words, flags, USAGE);
    query.reset = count > 0 && strcmp(words[0], "reset") == 0;
    if (count < 2 || (!query.reset && strcmp(words[0], "usage") != 0))
        fail("say which tenant: " USAGE);
    if (count > 2)
        fail("name one tenant, and leave out '%s'", words[2]);
    query.name = words[1];
    return query;
}

static void show_usage(const struct query *query, const sandbox_tenant_usage *usage)
{
    unsigned long long sandboxes = usage->sandboxes;
    unsigned long long execs = usage->execs;
    if (query->json) {
        printf("{\"tenant\": ");
        put_json_bytes(stdout, query->name);
        printf(", \"sandboxes\": %llu, \"execs\": %llu, \"cpu_time\": %.6f, \"reset\": %s}\n",
               sandboxes, execs, usage->cpu_time, truth(query->reset));
        return;
    }
    printf("Tenant     %s\nSandboxes  %llu alive\nCommands   %llu\nCPU time   %.3fs\n", query->name,
           sandboxes, execs, usage->cpu_time);
    if (query->reset)
        puts("Its commands and CPU time now count from zero.");
}

/* A reset shows what it wipes out, which is the bill for the period that it ends. */
int tenant(char **argv)
{
    sandbox_error err;
    sandbox_tenant_usage usage = {.size = sizeof usage};
    struct query query = read_query(argv);
    sandbox_store store = {sizeof store, .state_folder = query.folder, .tenant = query.name};
    if ((query.reset ? sandbox_tenant_reset : sandbox_tenant_get_usage)(&store, &usage, &err) < 0)
        fail_with(&err);
    show_usage(&query, &usage);
    finish_output("the tenant's usage");
    return 0;
}
