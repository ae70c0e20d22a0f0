#include "scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocations.h"
#include "logs.h"
#include "machine.h"
#include "steps.h"

/* One fault can spoil two tries: the second may go to the runner that the first left dying. */
enum {
    TRIES = 3
};

struct record *record;
sandbox_error err;

int complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!record->complaint[0])
        (void)vsnprintf(record->complaint, sizeof record->complaint, format, arguments);
    va_end(arguments);
    return 1;
}

static bool is_clear(int status)
{
    bool blames_caller = status == SANDBOX_ERR_POLICY || status == SANDBOX_ERR_BUDGET;
    bool has_cause = !strstr(err.message, "Unknown error") && !strstr(err.message, "Success");
    return err.kind == status && status != SANDBOX_ERR_AGAIN && !blames_caller && err.step[0] &&
           err.message[0] && has_cause;
}

int note_error(const char *call, int status)
{
    record->errors++;
    (void)snprintf(record->last_error, sizeof record->last_error, "%.*s: %s",
                   (int)strcspn(call, "("), call, err.message);
    if (!is_clear(status))
        complain("unclear error %d from %s", status, record->last_error);
    err = (sandbox_error){0};
    return status;
}

int note_setback(const char *step, const char *message)
{
    record->errors++;
    (void)snprintf(record->last_error, sizeof record->last_error, "%s: %s", step, message);
    return 1;
}

int note_failed_command(const sandbox_result *result)
{
    note_setback("command", result->message);
    if (result->reason == SANDBOX_REASON_TIMEOUT)
        complain("hung until its timeout: %s", record->last_error);
    if (result->reason == SANDBOX_REASON_EXITED && !result->truncated)
        complain("wrong result: %s: %s", record->last_error, result->err.data);
    return 1;
}

bool show_difference(const char *seen, const char *wanted, char *text, size_t size)
{
    size_t line = 0;
    for (size_t at = 0; seen[at] == wanted[at]; at++) {
        if (!seen[at])
            return false;
        line = seen[at] == '\n' ? at + 1 : line;
    }
    (void)snprintf(text, size, "'%.*s' in place of '%.*s'", (int)strcspn(seen + line, "\n"),
                   seen + line, (int)strcspn(wanted + line, "\n"), wanted + line);
    return true;
}

static void expose(bool exposed)
{
    record->host_exposed = record->helpers_exposed = exposed;
}

/* After an error a sandbox must either work again or say that it is gone. */
static int persist(int (*step)(sandbox *, const char *), sandbox *box)
{
    static const char *const names[TRIES] = {"first", "second", "third"};
    for (size_t i = 0; i < TRIES; i++) {
        int status = step(box, names[i]);
        if (status == 0)
            return 0;
        if (sandbox_wait(box, 0, NULL) < 0)
            return -1;
    }
    return complain("never recovered from %s", record->last_error);
}

int unexposed(int (*step)(void))
{
    bool was_exposed = atomic_exchange(&record->host_exposed, false);
    int status = step();
    record->host_exposed = was_exposed;
    return status;
}

static bool is_all_exposed(const struct scenario *scenario)
{
    return !scenario->work || scenario->whole_life;
}

static int do_work(const struct scenario *scenario, sandbox *box)
{
    if (is_all_exposed(scenario))
        return scenario->work ? persist(scenario->work, box) : 0;
    expose(true);
    int status = persist(scenario->work, box);
    expose(false);
    return status;
}

static void live(const struct scenario *scenario)
{
    sandbox *box = NULL;
    if ((scenario->create ?: create_sandbox)(&box) == 0 && do_work(scenario, box) == 0)
        persist(scenario->hear ?: hear_witness, box);
    int status = sandbox_destroy(box, &err);
    if (status < 0)
        note_error("sandbox_destroy", status);
    if (scenario->finish)
        scenario->finish();
}

/* The fault may show only now, if it hit a helper that was getting ready for this sandbox. */
static void live_again(const struct scenario *scenario)
{
    unsigned errors = record->errors;
    live(scenario);
    if (record->errors > errors && errors > 0)
        complain("the next sandbox failed too: %s", record->last_error);
}

void play(const struct scenario *scenario)
{
    prepare_steps();
    options.audit = scenario->logged ? LOG : NULL;
    if (scenario->configure)
        scenario->configure();
    if (scenario->spoil)
        scenario->spoil();
    long blocks = live_blocks;
    expose(is_all_exposed(scenario));
    live(scenario);
    /* The helpers stay exposed to their end, since they may tidy up after destroy has returned. */
    record->host_exposed = false;
    if (record->struck && is_all_exposed(scenario))
        live_again(scenario);

    record->blocks = live_blocks - blocks;
    record->descriptors = count_descriptors(getpid());
    if (waitpid(-1, NULL, WNOHANG | __WALL) >= 0)
        complain("left the host a child process");
    record->finished = true;
}
