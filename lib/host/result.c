/* A finished command's result, which the job and each caller that waited for it share. */
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "call_names.h" /* made by libseccomp when the library is built */
#include "host/explain.h"
#include "host/job.h"
#include "host/wasm/compilation.h"

struct shared_result {
    sandbox_result result;
    atomic_uint holders;
    struct abx_buffer out, err;
    struct abx_answers *answers;
    char sandbox_id[sizeof((sandbox_error *)0)->sandbox_id];
    char message[2048];
    struct refusal {
        sandbox_refusal public;
        char name[ABX_NAME_SIZE];
    } refusals[ABX_MAX_REFUSALS];
    const sandbox_refusal *refused_hosts[ABX_MAX_REFUSALS + 1];
    const char *refused_calls[];
};

/* Moves one stream's bytes from the job to the result. */
static void take_output(sandbox_job *job, int index, sandbox_output *output,
                        struct abx_buffer *keeper, sandbox_result *result)
{
    struct abx_stream *stream = &job->streams[index];
    uint64_t written = job->outcome.written[index - SANDBOX_STDOUT];
    *keeper = (struct abx_buffer){0};
    *output = (sandbox_output){.data = ""};
    if (stream->mode == SANDBOX_IO_CAPTURE) {
        abx_capture_finish(&stream->capture, output);
        *keeper = stream->capture.kept;
        stream->capture.kept = (struct abx_buffer){0};
        result->truncated |= output->total < written;
    }
    if (stream->mode == SANDBOX_IO_CAPTURE || stream->mode == SANDBOX_IO_STREAM)
        output->total = ABX_MAX(output->total, written);
    if (output->total > stream->cap) {
        result->truncated = 1;
        result->limits_hit |= SANDBOX_LIMIT_MAX_OUTPUT;
    }
}

/* Returns how many there are. `names` may be NULL. */
static size_t name_calls(const struct abx_calls *calls, const char **names)
{
    size_t count = 0;
    for (size_t number = 0; number < ABX_CALL_NUMBERS; number++) {
        if (!(calls->bits[number / 8] >> number % 8 & 1))
            continue;
        if (names)
            names[count] = call_names[number];
        count++;
    }
    return count;
}

static void list_refusals(struct shared_result *shared, const struct abx_refusals *given)
{
    for (size_t i = 0; i < ABX_MIN(given->count, ABX_MAX_REFUSALS); i++) {
        const struct abx_refusal *one = &given->list[i];
        struct refusal *made = &shared->refusals[i];
        abx_escape(made->name, sizeof made->name, one->name, strnlen(one->name, sizeof one->name),
                   ABX_ONE_LINE, NULL);
        made->public = (sandbox_refusal){made->name, abx_cause_name(one->cause) ?: "", one->port};
        shared->refused_hosts[i] = &made->public;
    }
}

static void take_answers(struct shared_result *shared, sandbox_job *job)
{
    static const sandbox_display *const none[] = {NULL};
    sandbox_result *result = &shared->result;
    const struct abx_answers *answers = shared->answers = job->answers;
    job->answers = NULL;
    result->results = none;
    if (!answers)
        return;
    result->results = answers->displays ? (const sandbox_display *const *)answers->displays : none;
    result->text = answers->text;
    result->raised = answers->raised.name ? &answers->raised : NULL;
    result->state_lost = answers->state_lost;
    result->ok &= answers->done;
    result->truncated |= answers->truncated;
    result->limits_hit |= answers->truncated ? SANDBOX_LIMIT_MAX_OUTPUT : 0;
}

static int make_result(sandbox_job *job, sandbox_error *err)
{
    const struct abx_outcome *outcome = &job->outcome;
    struct shared_result *shared =
        calloc(1, sizeof *shared + (name_calls(&outcome->refused, NULL) + 1) * sizeof(char *));
    if (!shared)
        return abx_no_memory(err);

    atomic_init(&shared->holders, 1);
    sandbox_result *result = &shared->result;
    *result = (sandbox_result){
        .size = sizeof *result,
        .sandbox_id = memcpy(shared->sandbox_id, job->tag.id, sizeof shared->sandbox_id),
        .reason = outcome->reason,
        .exit_code = abx_exit_code_of(outcome),
        .signal = outcome->signal,
        .ok = outcome->reason == SANDBOX_REASON_EXITED && outcome->exit_status == 0,
        .truncated = job->abandoned,
        .peak_memory_exact = outcome->peak_memory_exact,
        .peak_memory = outcome->peak_memory,
        .limits_hit = outcome->limits_hit,
        .wall_time = abx_to_seconds(outcome->wall_time),
        .cpu_time = abx_to_seconds(outcome->cpu_time),
        .message = shared->message,
        .refused_calls = shared->refused_calls,
        .refused_hosts = shared->refused_hosts,
    };
    list_refusals(shared, &outcome->refusals);
    name_calls(&outcome->refused, shared->refused_calls);
    take_output(job, SANDBOX_STDOUT, &result->out, &shared->out, result);
    take_output(job, SANDBOX_STDERR, &result->err, &shared->err, result);
    take_answers(shared, job);
    abx_explain(job, shared->answers, result, shared->message, sizeof shared->message);
    job->result = result;
    return 0;
}

int sandbox_job_wait(sandbox_job *job, double wait, sandbox_result **result, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    if (result)
        *result = NULL;
    ABX_TRY(abx_job_check(job, err));
    if (job->asked.action != ABX_RUN)
        return abx_refuse(err, "wait", "this job is a request; use sandbox_job_reply");
    ABX_TRY(abx_job_finish(job, wait, err));
    if (job->compilation)
        abx_end_compilation(atomic_exchange(&job->compilation, NULL));
    return abx_job_result(job, result, err);
}

int abx_job_result(sandbox_job *job, sandbox_result **result, sandbox_error *err)
{
    pthread_mutex_lock(&job->lock);
    int status = job->result ? 0 : make_result(job, err);
    if (status == 0 && result) {
        ((struct shared_result *)job->result)->holders++;
        *result = job->result;
    }
    pthread_mutex_unlock(&job->lock);
    return status;
}

void sandbox_result_free(sandbox_result *result)
{
    struct shared_result *shared = (struct shared_result *)result;
    if (!shared || --shared->holders > 0)
        return;
    abx_buffer_free(&shared->out);
    abx_buffer_free(&shared->err);
    if (shared->answers)
        abx_answers_free(shared->answers);
    free(shared);
}
