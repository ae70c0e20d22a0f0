/* All that befalls a sandbox with no options, through create, exec and destroy alone. */
#include <agentbox.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each is bounded, were its limit to fail. `sign` is in the message, so the event did happen. */
static const struct event {
    const char *script, *sign;
    double timeout;
} events[] = {
    {"cat; echo out; echo err >&2", "status 0"},
    {"cd /proc && exec 3<stat && sleep 0.5", "status 0"},
    {"kill -TERM $$", "SIGTERM"},
    {"sleep 20 & sleep 20", "timed out", 0.3},
    {"head -c 20M /dev/zero", "max_output"},
    {"head -c 300M /dev/zero >big; sleep 0.3", "scratch_size"},
    {"rm big; exec python3 -c 'import time; a = b\"x\" * (700 << 20); time.sleep(9)'", "memory"},
    {"unshare --user true", "status 1"},
    {"setsid sleep 20 >/dev/null 2>&1 &", "status 0"},
    {"kill -STOP $PPID; sleep 20", "timed out", 0.3},
    {"kill -KILL $PPID; sleep 20", ""},
    {"trap 'exec sleep 1' EXIT; for i in $(seq 300); do sleep 9 & done", "pids", 20},
};

static sandbox *box;

static void check(int status, const sandbox_error *err)
{
    if (status >= 0)
        return;
    (void)fprintf(stderr, "workload: %s\n", err->message);
    _Exit(1);
}

static void run(const char *const *argv, double timeout, const char *sign)
{
    sandbox_command command = {sizeof command, .input = "in", .input_length = 2};
    sandbox_result *result = NULL;
    sandbox_error err;
    command.timeout = timeout;
    int status = sandbox_exec(box, argv, &command, &result, &err);
    const char *message = status < 0 ? err.message : result->message;
    if (!strstr(message, sign)) {
        (void)fprintf(stderr, "workload: '%s' isn't in '%s'\n", sign, message);
        _Exit(1);
    }
    sandbox_result_free(result);
}

static void *run_beside(void *unused)
{
    run((const char *[]){"sleep", "1", NULL}, 0, "status 0");
    return unused;
}

static void live_through_events(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, run_beside, NULL) != 0)
        abort();
    run_beside(NULL);
    pthread_join(other, NULL);
    run((const char *[]){"no-such-program", NULL}, 0, "no such program");
    for (const struct event *event = events; event < events + sizeof events / sizeof *events;
         event++)
        run((const char *[]){"sh", "-c", event->script, NULL}, event->timeout, event->sign);
}

/* Enough of them for a spare keeper and a mold. */
int main(void)
{
    sandbox_error err;
    for (int left = 20; left > 0; left--) {
        check(sandbox_create(NULL, &box, &err), &err);
        run((const char *[]){"true", NULL}, 0, "status 0");
        if (left == 1)
            live_through_events();
        check(sandbox_destroy(box, &err), &err);
    }
    return 0;
}
