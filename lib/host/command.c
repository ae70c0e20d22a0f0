/* From a caller's argv and sandbox_command to a running job. */
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "host/job.h"
#include "host/sandbox.h"
#include "host/wasm/wasi.h"
#include "policy/environment.h"
#include "policy/options.h"
#include "wire/strings.h"

/* A quarter of the guest's 8 MiB stack, less a page for the program's own path. */
#define MAX_ARGUMENTS_SIZE (((size_t)2 << 20) - 4096)

static int too_long(sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_POLICY, E2BIG, "argv",
                    "argv and env are too long: the kernel takes 2 MiB in all; pass the data in "
                    "a file or on stdin");
}

static int pack_arguments(struct abx_buffer *strings, const char *const *argv, uint32_t *count,
                          sandbox_error *err)
{
    for (*count = 0; argv[*count]; ++*count) {
        if (strnlen(argv[*count], abx_longest_string()) == abx_longest_string())
            return abx_fail(err, SANDBOX_ERR_POLICY, E2BIG, "argv",
                            "argv[%u] is too long: the kernel takes %zu bytes in one argument; "
                            "pass it in a file or on stdin",
                            *count, abx_longest_string() - 1);
        if (strings->length > MAX_ARGUMENTS_SIZE)
            return too_long(err);
        if (!abx_strings_add(strings, argv[*count]))
            return abx_no_memory(err);
    }
    return 0;
}

static int pack_environment(struct abx_buffer *strings, const sandbox *box,
                            const sandbox_command *command, sandbox_error *err)
{
    const struct abx_buffer *usual =
        abx_is_in_place(box) ? &box->outlook.environment_in_place : &box->outlook.environment;
    if (!command->terminal)
        return abx_merge_environment(strings, usual, command->env, err);

    ABX_AUTO_BUFFER base = {0};
    bool named = false;
    for (size_t at = 0; at < usual->length; at += strlen(usual->data + at) + 1)
        named |= strncmp(usual->data + at, "TERM=", 5) == 0;
    const char *terminal[] = {named ? NULL : "TERM=xterm-256color", NULL};
    ABX_TRY(abx_merge_environment(&base, usual, terminal, err));
    return abx_merge_environment(strings, &base, command->env, err);
}

static int pack(struct abx_buffer *strings, const sandbox *box, const char *const *argv,
                const sandbox_command *command, uint32_t *argument_count, sandbox_error *err)
{
    if (strnlen(command->cwd, PATH_MAX) == PATH_MAX)
        return abx_refuse(err, "cwd", "cwd is longer than %d bytes", PATH_MAX - 1);
    if (!abx_strings_add(strings, command->cwd))
        return abx_no_memory(err);
    ABX_TRY(pack_arguments(strings, argv, argument_count, err));
    ABX_TRY(pack_environment(strings, box, command, err));

    size_t needed = strings->length; /* the kernel counts a pointer for each string too */
    for (size_t at = 0; at < strings->length; at += strlen(strings->data + at) + 1)
        needed += sizeof(char *);
    return needed > MAX_ARGUMENTS_SIZE ? too_long(err) : 0;
}

static int check_modes(const uint32_t modes[ABX_STANDARD_STREAMS], const sandbox_command *command,
                       bool blocking, sandbox_error *err)
{
    static const char *const names[] = {"stdin_mode", "stdout_mode", "stderr_mode"};
    for (int i = 0; i < ABX_STANDARD_STREAMS; i++) {
        if (modes[i] > (i == SANDBOX_STDERR ? SANDBOX_IO_MERGE : SANDBOX_IO_DISCARD))
            return abx_refuse(err, names[i], "%s can't be %u", names[i], modes[i]);
        if (blocking && modes[i] == SANDBOX_IO_STREAM)
            return abx_refuse(err, names[i], "%s: to stream, use sandbox_spawn", names[i]);
    }
    if (!command->input && command->input_length > 0)
        return abx_refuse(err, "input", "input is NULL, but input_length isn't zero");
    if (command->input && modes[SANDBOX_STDIN] != SANDBOX_IO_CAPTURE)
        return abx_refuse(err, "input", "input is given, so leave stdin_mode at its default");
    if (command->terminal && modes[SANDBOX_STDERR] != SANDBOX_IO_MERGE)
        return abx_refuse(err, "stderr_mode", "on a terminal, stderr is part of stdout");
    if (command->rows > UINT16_MAX || command->columns > UINT16_MAX)
        return abx_refuse(err, "terminal", "a terminal can't be %u by %u", command->rows,
                          command->columns);
    return 0;
}

static int choose_streams(sandbox_job *job, const sandbox *box, const sandbox_command *command,
                          bool blocking, sandbox_error *err)
{
    uint32_t usual = blocking || command->input ? SANDBOX_IO_CAPTURE : SANDBOX_IO_STREAM;
    uint32_t modes[ABX_STANDARD_STREAMS] = {
        command->stdin_mode ?: usual,
        command->stdout_mode ?: usual,
        command->stderr_mode ?: (command->terminal ? SANDBOX_IO_MERGE : usual),
    };
    ABX_TRY(check_modes(modes, command, blocking, err));
    if (modes[SANDBOX_STDIN] == SANDBOX_IO_CAPTURE && command->input_length == 0 &&
        !command->terminal)
        modes[SANDBOX_STDIN] = SANDBOX_IO_DISCARD;

    for (int i = 0; i < ABX_STANDARD_STREAMS; i++) {
        struct abx_stream *stream = &job->streams[i];
        bool streamed = modes[i] == SANDBOX_IO_STREAM;
        stream->mode = modes[i];
        stream->cap = command->max_output ?: (streamed ? SANDBOX_UNLIMITED : box->usual.max_output);
        stream->capture.limit = streamed ? stream->cap / 2 : stream->cap;
        stream->capture.tail_only = streamed;
    }
    job->input = command->input;
    job->input_left = command->input_length;
    job->asked.merge = modes[SANDBOX_STDERR] == SANDBOX_IO_MERGE;
    job->asked.terminal = command->terminal != 0;
    job->asked.rows = command->rows ?: 24;
    job->asked.columns = command->columns ?: 80;
    return 0;
}

static void prepare_for_audit(sandbox_job *job, const char *const *argv)
{
    job->audited = true;
    job->asked.argv = abx_digest_of_strings(argv);
    abx_hasher_start(&job->streamed);
    abx_hasher_add(&job->streamed, job->input, job->input_left);
    job->asked.input = abx_digest_so_far(job->streamed);
    for (int i = SANDBOX_STDOUT; i <= SANDBOX_STDERR; i++) {
        bool kept =
            job->streams[i].mode == SANDBOX_IO_CAPTURE || job->streams[i].mode == SANDBOX_IO_STREAM;
        job->asked.max_output[i - SANDBOX_STDOUT] = kept ? job->streams[i].cap : SANDBOX_UNLIMITED;
    }
}

/* Whatever it returns, `*job` is the caller's to free. */
static int start(sandbox *box, const char *const *argv, const sandbox_command *given, bool blocking,
                 sandbox_job **job, sandbox_error *err)
{
    sandbox_command command;
    ABX_AUTO_BUFFER strings = {0};
    if (!argv || !argv[0] || !argv[0][0])
        return abx_refuse(err, "argv", "argv is NULL or empty; its first entry names the program");
    ABX_TRY(abx_read_command(&command, given, err));
    ABX_TRY(abx_sandbox_check(box, err));
    command.cwd = command.cwd && command.cwd[0] ? command.cwd
                                                : abx_start_folder_of(box, abx_is_in_place(box));
    ABX_TRY(abx_job_new(box, argv[0], command.cwd, job, err));

    struct abx_job *asked = &(*job)->asked;
    double usual_timeout = blocking ? box->usual.exec_timeout : box->usual.spawn_timeout;
    asked->timeout = abx_from_seconds(command.timeout > 0 ? command.timeout : usual_timeout);
    asked->cpu_time =
        abx_from_seconds(command.cpu_time > 0 ? command.cpu_time : box->usual.cpu_time);
    ABX_TRY(choose_streams(*job, box, &command, blocking, err));
    ABX_TRY(pack(&strings, box, argv, &command, &asked->argument_count, err));
    if (box->audited)
        prepare_for_audit(*job, argv);
    return (box->outlook.wasm ? abx_start_module : abx_job_start)(box, *job, &strings, err);
}

int sandbox_spawn(sandbox *box, const char *const *argv, const sandbox_command *command,
                  sandbox_job **job, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    if (!job)
        return abx_refuse(err, "spawn", "the place for the new job is NULL");
    *job = NULL;
    int status = start(box, argv, command, false, job, err);
    if (status < 0) {
        sandbox_job_free(*job);
        *job = NULL;
    }
    return status;
}

int sandbox_exec(sandbox *box, const char *const *argv, const sandbox_command *command,
                 sandbox_result **result, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_AUTO_JOB *job = NULL;
    if (!result)
        return abx_refuse(err, "exec", "the place for the result is NULL");
    *result = NULL;
    ABX_TRY(start(box, argv, command, true, &job, err));
    return sandbox_job_wait(job, SANDBOX_FOREVER, result, err);
}
