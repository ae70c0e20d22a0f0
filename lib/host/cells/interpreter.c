#include "host/cells/interpreter.h"

#include <string.h>

#include "base/clock.h"
#include "host/wasm/pyodide.h"
#include "policy/environment.h"
#include "policy/optional/wasm.h"
#include "wire/pool.h"
#include "wire/strings.h"

#define BUNDLE_VARIABLE "AGENTBOX_PY"
/* The workspace is kept off the path until the cells, or its files could stand in for modules. */
#define BOOT                                                                                       \
    "import os,sys;sys.path[:]=filter(None,sys.path);exec(os.environ['" BUNDLE_VARIABLE            \
    "'].partition('\\f')[0])"

enum {
    SMALL_READ = 1024,
    LARGE_READ = 256 << 10,
    READS_PER_TURN = 16,
    LARGEST_KEPT = 64 << 10 /* of a buffer, between cells */
};

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_interpreter_source[],
    abx_interpreter_source_end[];

static bool pack_python(struct abx_buffer *strings, const struct abx_outlook *outlook,
                        bool in_place)
{
    const struct abx_buffer *environment =
        in_place ? &outlook->environment_in_place : &outlook->environment;
    return abx_strings_add(strings, "python3") && abx_strings_add(strings, "-uc") &&
           abx_strings_add(strings, BOOT) &&
           abx_buffer_add(strings, outlook->modules.data, outlook->modules.length) &&
           abx_merge_environment(strings, environment, NULL, NULL) == 0;
}

static int pack(struct abx_buffer *strings, const sandbox *box, bool in_place, sandbox_error *err)
{
    const struct abx_outlook *outlook = &box->outlook;
    size_t size =
        (size_t)((uintptr_t)abx_interpreter_source_end - (uintptr_t)abx_interpreter_source);
    bool packed = abx_strings_add(strings, abx_start_folder_of(box, in_place)) &&
                  (outlook->wasm ? abx_pack_pyodide(strings, outlook)
                                 : pack_python(strings, outlook, in_place)) &&
                  abx_buffer_add(strings, BUNDLE_VARIABLE "=", sizeof BUNDLE_VARIABLE) &&
                  abx_buffer_add(strings, abx_interpreter_source, size) &&
                  abx_buffer_add(strings, "", 1);
    return packed ? 0 : abx_no_memory(err);
}

int abx_add_interpreter_commands(const sandbox *box, struct abx_fds *fds, sandbox_error *err)
{
    for (int in_place = 0; in_place <= 1; in_place++) {
        ABX_AUTO_BUFFER strings = {0};
        ABX_TRY(pack(&strings, box, in_place && box->outlook.workspace_in_place, err));
        int file = abx_sealed_file("agentbox-job", strings.data, strings.length, false);
        if (file < 0)
            return abx_fail_errno(err, "pool", "make the interpreter's command");
        abx_fds_add(fds, file);
    }
    return 0;
}

static int start(sandbox *box, sandbox_job *job, sandbox_error *err)
{
    ABX_AUTO_BUFFER strings = {0};
    job->asked = ABX_INTERPRETER_JOB;
    for (int i = 0; i < ABX_STREAMS; i++) {
        job->streams[i].mode = SANDBOX_IO_STREAM;
        job->streams[i].fd = abx_take_fd(&box->brought[1 + i]);
    }
    job->status = abx_take_fd(&box->brought[0]);
    if (job->status >= 0)
        return 0;
    ABX_TRY(pack(&strings, box, abx_is_in_place(box), err));
    return abx_job_start(box, job, &strings, err);
}

/* Between cells the keeper has nothing to say of an interpreter but its end. */
int abx_ensure_interpreter(sandbox *box, sandbox_error *err)
{
    struct abx_interpreter *interpreter = &box->interpreter;
    if (box->outlook.wasm && box->outlook.wasm->no_cells.kind)
        return abx_relay_error(err, &box->outlook.wasm->no_cells);
    while (!interpreter->job || abx_poll_one(interpreter->job->status, POLLIN, 0) > 0) {
        bool anew = box->brought[0] < 0;
        abx_drop_interpreter(interpreter);
        int status =
            abx_job_new(box, box->outlook.wasm ? "node" : "python3", "", &interpreter->job, err)
                ?: start(box, interpreter->job, err);
        if (status < 0)
            abx_drop_interpreter(interpreter);
        if (status < 0 || anew)
            return status;
    }
    return 0;
}

void abx_drop_interpreter(struct abx_interpreter *interpreter)
{
    sandbox_job_free(interpreter->job);
    interpreter->job = NULL;
    abx_buffer_free(&interpreter->outbox);
    abx_buffer_free(&interpreter->inbox);
    interpreter->sent = 0;
    interpreter->lost_state |= interpreter->has_state;
    interpreter->has_state = interpreter->listening = false;
}

bool abx_post_frame(struct abx_interpreter *interpreter, uint32_t kind, const char *const *fields,
                    size_t count)
{
    struct abx_frame header = {kind, 0};
    for (size_t i = 0; i < count; i++)
        header.length += (uint32_t)strlen(fields[i]) + (i + 1 < count);
    if (!abx_buffer_reserve(&interpreter->outbox, sizeof header + header.length))
        return false;
    abx_buffer_add(&interpreter->outbox, &header, sizeof header);
    for (size_t i = 0; i < count; i++)
        abx_buffer_add(&interpreter->outbox, fields[i], strlen(fields[i]) + (i + 1 < count));
    return true;
}

static void empty(struct abx_buffer *buffer)
{
    buffer->length = 0;
    if (buffer->capacity > LARGEST_KEPT)
        abx_buffer_free(buffer);
}

int abx_send_frames(struct abx_interpreter *interpreter)
{
    while (abx_unsent(interpreter) > 0) {
        ssize_t sent = send(interpreter->job->streams[SANDBOX_STDIN].fd,
                            interpreter->outbox.data + interpreter->sent, abx_unsent(interpreter),
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && (errno == EPIPE || errno == ECONNRESET))
            break;
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR ? 0 : errno;
        interpreter->sent += (size_t)sent;
    }
    empty(&interpreter->outbox);
    interpreter->sent = 0;
    return 0;
}

/* After a call or the end, an honest interpreter waits to hear from the host. */
static int take_frames(struct abx_buffer *inbox, struct abx_answers *answers, const char *tools,
                       char **call)
{
    struct abx_frame header;
    size_t used = 0;
    while (inbox->length - used >= sizeof header) {
        memcpy(&header, inbox->data + used, sizeof header);
        if (!abx_answers_expect(answers, header))
            return EBADMSG;
        if (inbox->length - used - sizeof header < header.length)
            break;
        const char *body = inbox->data + used + sizeof header;
        int errnum = header.kind == ABX_FRAME_CALL ? abx_read_call(call, header, body, tools)
                                                   : abx_answers_add(answers, header, body);
        used += sizeof header + header.length;
        if (errnum != 0)
            return errnum;
        if (answers->done || header.kind == ABX_FRAME_CALL) {
            errnum = used < inbox->length ? EBADMSG : 0;
            empty(inbox);
            return errnum;
        }
    }
    inbox->length -= used;
    if (used > 0)
        memmove(inbox->data, inbox->data + used, inbox->length);
    return EAGAIN;
}

int abx_receive_frames(struct abx_interpreter *interpreter, struct abx_answers *answers,
                       const char *tools, char **call)
{
    struct abx_buffer *inbox = &interpreter->inbox;
    int errnum = EAGAIN;
    for (int turn = 0; turn < READS_PER_TURN && errnum == EAGAIN; turn++) {
        size_t most = inbox->length > 0 ? LARGE_READ : SMALL_READ;
        if (!abx_buffer_reserve(inbox, most))
            return ENOMEM;
        ssize_t length = recv(interpreter->job->streams[ABX_ANSWERS].fd,
                              inbox->data + inbox->length, most, MSG_DONTWAIT);
        if (length <= 0)
            return length == 0 || errno == ECONNRESET ? EPIPE : errno == EINTR ? EAGAIN : errno;
        inbox->length += (size_t)length;
        errnum = take_frames(inbox, answers, tools, call);
    }
    return errnum;
}
