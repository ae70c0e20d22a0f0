/* The tracer sees that each command is logged before it runs. This checks the rest of the log. */
#include "catalog.h"
#include "logs.h"
#include "steps.h"

static void configure(void)
{
    static const char *const labels[] = {"session=s", "user=u", NULL};
    options.labels = labels;
    options.state_folder = "out/state";
}

static void log_elsewhere(void)
{
    options.audit = "out/elsewhere";
}

static int lose_records(sandbox *box, const char *name)
{
    (void)box, (void)name;
    write_text(LOG, "");
    return 0;
}

/* Where the caller was told of nothing, nothing may be missing. */
static const char *examine(const struct run *run)
{
    size_t sandboxes = count_records("create");
    if (run->record.errors > 0 || !run->record.finished)
        return NULL;
    if (sandboxes == 0 || count_records("destroy") != sandboxes ||
        count_records("start") != run->commands || count_records("exec") != run->commands)
        return "the log lacks a record, or has one twice";
    return NULL;
}

const struct feature audits = {
    {"audit", NULL, ROLE(HOST) | ROLE(KEEPER), .logged = true, .configure = configure,
     .examine = examine},
    .killed = true,
    {{"another log", "unlogged", log_elsewhere},
     {"a log emptied", "lacks a record", .work = lose_records}},
};
