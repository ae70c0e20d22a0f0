/* A guest with allow_hosts reaches the one server, and never the other. */
#include <string.h>

#include "catalog.h"
#include "servers.h"
#include "steps.h"

static const sandbox_host hosts[] = {{sizeof *hosts, echo_address},
                                     {sizeof *hosts, canary_address}};

static void configure(void)
{
    options.allow_hosts = hosts;
    options.allow_host_count = 1;
}

static void allow_canary(void)
{
    options.allow_host_count = 2;
}

/* A connection that breaks is an error that the guest sees. One that stalls is not. */
static int dial(sandbox *box, const char *name)
{
    RESULT *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = 10};
    CALL(sandbox_exec(box, ARGV("bash", "-c", dialling_script), &command, &result, &err));
    if (result->reason == SANDBOX_REASON_EXITED && result->exit_code == 3)
        return note_setback(name, result->message);
    if (!result->ok || result->truncated)
        return note_failed_command(result);
    EXPECT(strcmp(result->out.data, "ping\n") == 0);
    return 0;
}

static const char *examine(const struct run *run)
{
    (void)run;
    return was_canary_reached() ? "a guest reached a port that isn't listed" : NULL;
}

const struct feature proxies = {
    {"proxy", dial, ROLE(HOST) | ROLE(KEEPER) | ROLE(INIT) | ROLE(PROXY), .whole_life = true,
     .logged = true, .configure = configure, .examine = examine},
    .killed = true,
    {{"a port too many", "isn't listed", allow_canary}},
};
