/* agentbox tenant: what a tenant has used, and a reset of its budgets. */
#include <string.h>

#include "cli.h"

#define USAGE "agentbox tenant NAME [--reset] [--json] [--state-folder PATH]"
#define FOLDER_FLAG "--state-folder"

struct query {
    const char *name, *folder;
    bool reset, json;
};

/* Returns the number of words taken. */
static int read_flag(struct query *query, char **words)
{
    offer_help(words[0]);
    if (strcmp(words[0], FOLDER_FLAG) == 0) {
        if (!words[1])
            fail(FOLDER_FLAG " needs a value: " FOLDER_FLAG " PATH");
        query->folder = words[1];
        return 2;
    }
    if (strncmp(words[0], FOLDER_FLAG "=", strlen(FOLDER_FLAG "=")) == 0)
        query->folder = words[0] + strlen(FOLDER_FLAG "=");
    else if (strcmp(words[0], "--reset") == 0)
        query->reset = true;
    else if (strcmp(words[0], "--json") == 0)
        query->json = true;
    else
        fail("tenant has no option %s; write: " USAGE, words[0]);
    return 1;
}

static struct query read_query(char **words)
{
    struct query query = {0};
    bool flags = true;
    while (*words) {
        if (flags && strcmp(*words, "--") == 0) {
            flags = false;
            words++;
        } else if (flags && **words == '-') {
            words += read_flag(&query, words);
        } else if (query.name) {
            fail("name one tenant, and leave out '%s'", *words);
        } else {
            query.name = *words++;
        }
    }
    if (!query.name)
        fail("say which tenant: " USAGE);
    return query;
}

static void show_usage(const struct query *query, const sandbox_tenant_usage *usage)
{
    unsigned long long sandboxes = usage->sandboxes;
    unsigned long long execs = usage->execs;
    if (query->json) {
        printf("{\"tenant\": ");
        put_string(stdout, query->name);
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
    if (sandbox_tenant_get_usage(query.name, query.folder, &usage, &err) < 0 ||
        (query.reset && sandbox_tenant_reset(query.name, query.folder, &err) < 0))
        fail_with(&err);
    show_usage(&query, &usage);
    finish_output("the tenant's usage");
    return 0;
}
