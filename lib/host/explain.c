#include "host/explain.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/quantity.h"

struct sentence {
    char text[2048];
};

__attribute__((format(printf, 2, 3))) static void say(struct sentence *sentence, const char *format,
                                                      ...)
{
    size_t used = strlen(sentence->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence->text + used, sizeof sentence->text - used, format, arguments);
    va_end(arguments);
}

static struct abx_shown show_time(int64_t span)
{
    return abx_show_quantity(ABX_TIME, abx_to_seconds(span));
}

static void say_why_it_never_ran(struct sentence *sentence, const sandbox_job *job)
{
    int errnum = job->outcome.errnum;
    if (job->outcome.stage == ABX_STAGE_CWD)
        say(sentence, "can't start in %.100s: %s", job->place, abx_errno_text(errnum));
    else if (job->asked.refusal == ENOEXEC && errnum == ENOEXEC)
        say(sentence,
            "%.100s isn't a WASI module: the wasm level runs no native program, shell, script or "
            "component; build it for wasm32-wasip1, or use run_code for Python",
            job->subject);
    else if (job->outcome.stage != ABX_STAGE_EXEC || errnum != ENOENT)
        say(sentence, "can't start %.100s: %s", job->subject, abx_errno_text(errnum));
    else if (strchr(job->subject, '/'))
        say(sentence, "%.100s: no such program in the sandbox, or its interpreter is missing",
            job->subject);
    else
        say(sentence, "%.100s: no such program in the sandbox's PATH", job->subject);
}

static void say_ending(struct sentence *sentence, const sandbox_job *job,
                       const sandbox_result *result)
{
    const char *signal_name = sigabbrev_np(result->signal);
    switch (result->reason) {
    case SANDBOX_REASON_EXITED:
        say(sentence, "exited with status %d", result->exit_code);
        break;
    case SANDBOX_REASON_SIGNALED:
        say(sentence, "killed by signal %d (SIG%s)", result->signal, signal_name ?: "RT");
        break;
    case SANDBOX_REASON_EXEC_FAILED:
        say_why_it_never_ran(sentence, job);
        break;
    case SANDBOX_REASON_TIMEOUT:
        if (result->limits_hit & SANDBOX_LIMIT_LIFETIME)
            say(sentence, "killed when the sandbox's %s ran out (raise lifetime)",
                show_time(job->limits.lifetime).text);
        else
            say(sentence, "timed out after %s (raise timeout)", show_time(job->asked.timeout).text);
        break;
    case SANDBOX_REASON_CPU_TIME:
        if (result->limits_hit & SANDBOX_LIMIT_TENANT_CPU_BUDGET)
            say(sentence, "killed when its tenant's CPU time was spent (raise tenant_cpu_budget)");
        else
            say(sentence, "killed after %s of CPU time (raise cpu_time)",
                show_time(job->asked.cpu_time).text);
        break;
    case SANDBOX_REASON_MEMORY:
        say(sentence, "killed at the memory limit of %s (raise memory)",
            abx_show_quantity(ABX_SIZE, (double)job->limits.memory).text);
        break;
    default:
        say(sentence, "cancelled");
    }
}

static void say_limits(struct sentence *sentence, const sandbox_job *job, uint64_t hit)
{
    const struct abx_limits *limits = &job->limits;
    const struct {
        uint64_t limit;
        const char *event, *remedy;
        enum abx_quantity quantity;
        uint64_t value;
    } table[] = {
        {SANDBOX_LIMIT_MEMORY, "a process was killed at the memory limit of", "memory", ABX_SIZE,
         limits->memory},
        {SANDBOX_LIMIT_PIDS, "processes and threads reached the limit of", "pids", ABX_COUNT_OF,
         limits->pids},
        {SANDBOX_LIMIT_SCRATCH_SIZE, "files filled the scratch space of",
         limits->scratch_size >= limits->memory / 2 ? "memory, or scratch_size" : "scratch_size",
         ABX_SIZE, limits->scratch_size},
        {SANDBOX_LIMIT_TMP_SIZE, job->in_place ? "$TMPDIR filled up at" : "/tmp filled up at",
         limits->tmp_size >= limits->memory / 2 ? "memory, or tmp_size" : "tmp_size", ABX_SIZE,
         limits->tmp_size},
        {SANDBOX_LIMIT_MAX_OUTPUT, "output was cut to", "max_output", ABX_SIZE,
         ABX_MIN(job->streams[SANDBOX_STDOUT].cap, job->streams[SANDBOX_STDERR].cap)},
    };
    for (size_t i = 0; i < ABX_COUNT(table); i++)
        if (hit & table[i].limit)
            say(sentence, "; %s %s (raise %s)", table[i].event,
                abx_show_quantity(table[i].quantity, (double)table[i].value).text, table[i].remedy);
}

static void say_shortages(struct sentence *sentence, uint64_t hit)
{
    if (hit & SANDBOX_LIMIT_TENANT_MEMORY)
        say(sentence,
            "; a process was killed when its tenant ran out of memory (raise tenant_memory)");
    if (hit & SANDBOX_LIMIT_TENANT_PIDS)
        say(sentence, "; its tenant ran out of processes and threads (raise tenant_pids)");
}

static void say_refused_hosts(struct sentence *sentence, const sandbox_job *job,
                              const sandbox_refusal *const *refusals)
{
    static const char *const events[ABX_CAUSES] = {
        [ABX_NOT_LISTED] = "was refused (it isn't in allow_hosts)",
        [ABX_NOT_PUBLIC] =
            "was refused (it leads to a private address, which allow_hosts doesn't name)",
        [ABX_NAME_MISMATCH] =
            "was refused (the TLS server name or HTTP Host was missing or another)",
        [ABX_BAD_PROTOCOL] = "was refused (what was sent was neither TLS nor strict HTTP/1)",
        [ABX_UNREACHABLE] = "is allowed, but couldn't be reached",
        [ABX_MAX_CONNECTIONS] = "was refused (raise max_connections)",
        [ABX_MAX_TRAFFIC] = "was cut off (raise max_traffic)",
    };
    for (size_t i = 0; refusals[i]; i++) {
        bool v6 = strchr(refusals[i]->name, ':');
        say(sentence, "; %s %s%.64s%s", refusals[i]->port ? "a connection to" : "a lookup of",
            v6 ? "[" : "", refusals[i]->name, v6 ? "]" : "");
        if (refusals[i]->port)
            say(sentence, ":%u", refusals[i]->port);
        say(sentence, " %s",
            events[job->outcome.refusals.list[i].cause % ABX_CAUSES] ?: "was refused");
    }
}

static void say_refusals(struct sentence *sentence, const sandbox_job *job,
                         const char *const *calls)
{
    const size_t most = 12;
    bool network = false;
    size_t count = 0;
    for (; calls[count]; count++) {
        network |= strcmp(calls[count], "socket") == 0;
        if (count < most)
            say(sentence, "%s%s",
                count      ? ", "
                : calls[1] ? "; the sandbox refused the system calls "
                           : "; the sandbox refused the system call ",
                calls[count]);
    }
    if (count > most)
        say(sentence, " and %zu more", count - most);
    if (count == 0)
        return;
    const char *sockets = job->in_place
                              ? "the only sockets here are Unix streams; "
                              : "the only sockets here are Unix, and TCP and UDP on loopback; ";
    say(sentence, " (%s%s, so if that is why it failed, do the work another way)",
        network ? sockets : "",
        job->in_place ? "isolation=namespaces refuses fewer calls" : "no option allows more");
}

static void say_end_of_cell(struct sentence *sentence, const sandbox_job *job,
                            const struct abx_answers *answers, const sandbox_result *result)
{
    bool by_itself =
        result->reason == SANDBOX_REASON_EXITED || result->reason == SANDBOX_REASON_SIGNALED;
    if (answers->garbled && by_itself) {
        say(sentence, "the interpreter's answer made no sense, so it was killed");
    } else if (answers->done && result->reason == SANDBOX_REASON_EXITED) {
        say(sentence, "%s%.100s", result->error ? "raised " : "finished",
            result->error ? result->error->name : "");
    } else {
        say(sentence, "%s",
            !by_itself       ? ""
            : result->signal ? "the interpreter was "
                             : "the interpreter ");
        say_ending(sentence, job, result);
    }
    if (answers->state_lost)
        say(sentence,
            !answers->died
                ? "; the interpreter had been restarted, so earlier variables and imports were lost"
                : "; all variables and imports are lost, and the next cell starts afresh");
}

static bool complains_of(const sandbox_result *result, int errnum)
{
    const char *sign = abx_errno_text(errnum);
    return !result->ok && (strstr(result->err.data, sign) || strstr(result->out.data, sign) ||
                           (result->error && strstr(result->error->value, sign)));
}

void abx_explain(const sandbox_job *job, const struct abx_answers *answers,
                 const sandbox_result *result, char *text, size_t size)
{
    struct sentence sentence = {""};
    uint64_t told = result->reason == SANDBOX_REASON_MEMORY ? SANDBOX_LIMIT_MEMORY : 0;
    if (answers)
        say_end_of_cell(&sentence, job, answers, result);
    else
        say_ending(&sentence, job, result);
    say_limits(&sentence, job, result->limits_hit & ~told);
    if (result->truncated && !(result->limits_hit & SANDBOX_LIMIT_MAX_OUTPUT))
        say(&sentence, "; the end of its output never arrived");
    say_shortages(&sentence, result->limits_hit);
    if (job->has_cow && (complains_of(result, EACCES) || complains_of(result, EOVERFLOW)))
        say(&sentence, "; " ABX_FOREIGN_FILE_HINT);
    say_refusals(&sentence, job, result->refused_calls);
    say_refused_hosts(&sentence, job, result->refused_hosts);
    abx_escape(text, size, sentence.text, strlen(sentence.text), ABX_ONE_LINE, NULL);
}
