#include "host/explain.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "host/hints/hints.h"
#include "policy/quantity.h"

void abx_say(struct abx_sentence *sentence, const char *format, ...)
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

static void say_why_it_never_ran(struct abx_sentence *sentence, const sandbox_job *job)
{
    int errnum = job->outcome.errnum;
    if (job->outcome.stage == ABX_STAGE_CWD)
        abx_say(sentence, "can't start in %.100s: %s", job->place, abx_errno_text(errnum));
    else if (job->asked.refusal == ENOEXEC && errnum == ENOEXEC)
        abx_say(
            sentence,
            "%.100s isn't a WASI module: the wasm level runs no native program, shell, script or "
            "component; build it for wasm32-wasip1, or use run_code for Python",
            job->subject);
    else if (job->outcome.stage != ABX_STAGE_EXEC || errnum != ENOENT)
        abx_say(sentence, "can't start %.100s: %s", job->subject, abx_errno_text(errnum));
    else if (strchr(job->subject, '/'))
        abx_say(sentence, "%.100s: no such program in the sandbox, or its interpreter is missing",
                job->subject);
    else
        abx_say(sentence, "%.100s: no such program in the sandbox's PATH", job->subject);
}

void abx_say_ending(struct abx_sentence *sentence, const sandbox_job *job,
                    const sandbox_result *result)
{
    const char *signal_name = sigabbrev_np(result->signal);
    switch (result->reason) {
    case SANDBOX_REASON_EXITED:
        abx_say(sentence, "exited with status %d", result->exit_code);
        break;
    case SANDBOX_REASON_SIGNALED:
        abx_say(sentence, "killed by signal %d (SIG%s)", result->signal, signal_name ?: "RT");
        break;
    case SANDBOX_REASON_EXEC_FAILED:
        say_why_it_never_ran(sentence, job);
        break;
    case SANDBOX_REASON_TIMEOUT:
        if (result->limits_hit & SANDBOX_LIMIT_LIFETIME)
            abx_say(sentence, "killed when the sandbox's %s ran out (raise lifetime)",
                    show_time(job->limits.lifetime).text);
        else
            abx_say(sentence, "timed out after %s (raise timeout)",
                    show_time(job->asked.timeout).text);
        break;
    case SANDBOX_REASON_CPU_TIME:
        if (result->limits_hit & SANDBOX_LIMIT_TENANT_CPU_BUDGET)
            abx_say(sentence,
                    "killed when its tenant's CPU time was spent (raise tenant_cpu_budget)");
        else
            abx_say(sentence, "killed after %s of CPU time (raise cpu_time)",
                    show_time(job->asked.cpu_time).text);
        break;
    case SANDBOX_REASON_MEMORY:
        abx_say(sentence, "killed at the memory limit of %s (raise memory)",
                abx_show_quantity(ABX_SIZE, (double)job->limits.memory).text);
        break;
    default:
        abx_say(sentence, "cancelled");
    }
}

static void say_limits(struct abx_sentence *sentence, const sandbox_job *job, uint64_t hit)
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
            abx_say(sentence, "; %s %s (raise %s)", table[i].event,
                    abx_show_quantity(table[i].quantity, (double)table[i].value).text,
                    table[i].remedy);
}

/* The runner names these, so they can come whatever the policy. */
static void say_refusals(struct abx_sentence *sentence, const sandbox_job *job,
                         const char *const *calls)
{
    const size_t most = 12;
    bool network = false;
    size_t count = 0;
    for (; calls[count]; count++) {
        network |= strcmp(calls[count], "socket") == 0;
        if (count < most)
            abx_say(sentence, "%s%s",
                    count      ? ", "
                    : calls[1] ? "; the sandbox refused the system calls "
                               : "; the sandbox refused the system call ",
                    calls[count]);
    }
    if (count > most)
        abx_say(sentence, " and %zu more", count - most);
    if (count == 0)
        return;
    const char *sockets = job->in_place
                              ? "the only sockets here are Unix streams; "
                              : "the only sockets here are Unix, and TCP and UDP on loopback; ";
    abx_say(sentence, " (%s%s, so if that is why it failed, do the work another way)",
            network ? sockets : "",
            job->in_place ? "isolation=namespaces refuses fewer calls" : "no option allows more");
}

void abx_explain(const sandbox_job *job, const struct abx_answers *answers,
                 const sandbox_result *result, char *text, size_t size)
{
    struct abx_sentence sentence = {""};
    uint64_t told = result->reason == SANDBOX_REASON_MEMORY ? SANDBOX_LIMIT_MEMORY : 0;
    if (answers)
        abx_say_end_of_cell(&sentence, job, answers, result);
    else
        abx_say_ending(&sentence, job, result);
    say_limits(&sentence, job, result->limits_hit & ~told);
    if (result->truncated && !(result->limits_hit & SANDBOX_LIMIT_MAX_OUTPUT))
        abx_say(&sentence, "; the end of its output never arrived");
    if (result->limits_hit & (SANDBOX_LIMIT_TENANT_MEMORY | SANDBOX_LIMIT_TENANT_PIDS))
        abx_say_shortages(&sentence, result->limits_hit);
    if (job->has_cow)
        abx_say_foreign_files(&sentence, result);
    say_refusals(&sentence, job, result->refused_calls);
    if (result->refused_hosts[0])
        abx_say_refused_hosts(&sentence, job, result->refused_hosts);
    abx_escape(text, size, sentence.text, strlen(sentence.text), ABX_ONE_LINE, NULL);
}
