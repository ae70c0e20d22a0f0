#include "host/hints/hints.h"

#include <string.h>

#include "base/error.h"
#include "host/explain.h"

void abx_say_shortages(struct abx_sentence *sentence, uint64_t hit)
{
    if (hit & SANDBOX_LIMIT_TENANT_MEMORY)
        abx_say(sentence,
                "; a process was killed when its tenant ran out of memory (raise tenant_memory)");
    if (hit & SANDBOX_LIMIT_TENANT_PIDS)
        abx_say(sentence, "; its tenant ran out of processes and threads (raise tenant_pids)");
}

void abx_say_refused_hosts(struct abx_sentence *sentence, const sandbox_job *job,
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
        abx_say(sentence, "; %s %s%.64s%s", refusals[i]->port ? "a connection to" : "a lookup of",
                v6 ? "[" : "", refusals[i]->name, v6 ? "]" : "");
        if (refusals[i]->port)
            abx_say(sentence, ":%u", refusals[i]->port);
        abx_say(sentence, " %s",
                events[job->outcome.refusals.list[i].cause % ABX_CAUSES] ?: "was refused");
    }
}

void abx_say_end_of_cell(struct abx_sentence *sentence, const sandbox_job *job,
                         const struct abx_answers *answers, const sandbox_result *result)
{
    bool by_itself =
        result->reason == SANDBOX_REASON_EXITED || result->reason == SANDBOX_REASON_SIGNALED;
    if (answers->garbled && by_itself) {
        abx_say(sentence, "the interpreter's answer made no sense, so it was killed");
    } else if (answers->done && result->reason == SANDBOX_REASON_EXITED) {
        abx_say(sentence, "%s%.100s", result->raised ? "raised " : "finished",
                result->raised ? result->raised->name : "");
    } else {
        abx_say(sentence, "%s",
                !by_itself       ? ""
                : result->signal ? "the interpreter was "
                                 : "the interpreter ");
        abx_say_ending(sentence, job, result);
    }
    if (answers->state_lost)
        abx_say(
            sentence,
            !answers->died
                ? "; the interpreter had been restarted, so earlier variables and imports were lost"
                : "; all variables and imports are lost, and the next cell starts afresh");
}

static bool complains_of(const sandbox_result *result, int errnum)
{
    const char *sign = abx_errno_text(errnum);
    return !result->ok && (strstr(result->err.data, sign) || strstr(result->out.data, sign) ||
                           (result->raised && strstr(result->raised->value, sign)));
}

void abx_say_foreign_files(struct abx_sentence *sentence, const sandbox_result *result)
{
    if (complains_of(result, EACCES) || complains_of(result, EOVERFLOW))
        abx_say(sentence, "; " ABX_FOREIGN_FILE_HINT);
}
