/* With trace_network, each attempt to connect is told of. */
#include <string.h>
#include <unistd.h>

#include "catalog.h"
#include "steps.h"

static void configure(void)
{
    options.trace_network = true;
}

static void trace_nothing(void)
{
    options.trace_network = false;
}

/* The address stands for an outside one, and leads to loopback whatever else is broken. */
static int dial(sandbox *box, const char *name)
{
    RESULT *result = NULL;
    sandbox_command command = {.size = sizeof command, .timeout = 10};
    (void)name;
    CALL(sandbox_exec(box, ARGV("bash", "-c", "echo > /dev/tcp/127.77.0.1/1"), &command, &result,
                      &err));
    if (result->reason != SANDBOX_REASON_EXITED || result->truncated)
        return note_failed_command(result);
    EXPECT(strstr(result->message, "127.77.0.1:1"));
    return 0;
}

static const char *obstacle(void)
{
    return geteuid() == 0 ? NULL : "it takes root";
}

const struct feature traces = {
    {"traces", dial, ROLE(KEEPER) | ROLE(PROXY), .whole_life = true, .configure = configure},
    .killed = true,
    {{"no tracer", "127.77.0.1", trace_nothing}},
    obstacle,
};
