/* Requests on the guest's files and ports. A runner inside performs each, as a job. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "host/files/entries.h"
#include "host/files/reply.h"
#include "host/hints/hints.h"
#include "host/job.h"
#include "host/sandbox.h"
#include "policy/options.h"
#include "policy/quantity.h"
#include "wire/strings.h"

#define USUAL_MAX_SIZE (100 * ABX_MIB)
#define USUAL_TIMEOUT 30

static const struct action {
    const char *name;
    uint32_t flags;
    int stream; /* that carries its bytes, or -1 */
    bool has_target;
} actions[] = {
    [SANDBOX_ACTION_READ] = {"read", SANDBOX_REQUEST_STREAMED, SANDBOX_STDOUT, false},
    [SANDBOX_ACTION_WRITE] = {"write", SANDBOX_REQUEST_STREAMED | SANDBOX_REQUEST_APPEND,
                              SANDBOX_STDIN, false},
    [SANDBOX_ACTION_STAT] = {"stat", SANDBOX_REQUEST_NOFOLLOW, SANDBOX_STDOUT, false},
    [SANDBOX_ACTION_LIST] = {"list", 0, SANDBOX_STDOUT, false},
    [SANDBOX_ACTION_MKDIR] = {"mkdir", SANDBOX_REQUEST_RECURSIVE, -1, false},
    [SANDBOX_ACTION_REMOVE] = {"remove", SANDBOX_REQUEST_RECURSIVE, -1, false},
    [SANDBOX_ACTION_RENAME] = {"rename", 0, -1, true},
    [SANDBOX_ACTION_SYMLINK] = {"symlink", 0, -1, true},
    [SANDBOX_ACTION_CONNECT] = {"connect", 0, -1, false},
};

struct owned_reply {
    sandbox_reply reply;
    struct abx_buffer bytes;
    struct abx_entries entries;
};

static int check_path(const char *name, const char *path, sandbox_error *err)
{
    if (!path)
        return abx_refuse(err, name, "%s: a path is NULL", name);
    if (strnlen(path, PATH_MAX) < PATH_MAX)
        return 0;
    errno = ENAMETOOLONG;
    return abx_fail_file(err, name, "%s %.60s...", name, path);
}

static int check(const sandbox_request *request, sandbox_error *err)
{
    if (request->action == 0 || request->action >= ABX_COUNT(actions))
        return abx_refuse(err, "request", "there is no action %u", request->action);
    const struct action *action = &actions[request->action];
    const char *name = action->name;
    if (request->flags & ~action->flags)
        return abx_refuse(err, name, "%s takes no flag %#x", name, request->flags & ~action->flags);
    if (request->mode & ~0777U)
        return abx_refuse(err, name, "%s: mode %#o has more than permissions", name, request->mode);
    if (request->length > 0 && (!request->data || (request->flags & SANDBOX_REQUEST_STREAMED)))
        return abx_refuse(err, name, "%s: length is set, but data is NULL or streamed", name);
    ABX_TRY(abx_check_time("timeout", request->timeout, err));
    if (request->action != SANDBOX_ACTION_CONNECT)
        ABX_TRY(check_path(name, request->path, err));
    else if (request->port < 1 || request->port > UINT16_MAX)
        return abx_refuse(err, name, "connect: %u is not a port, 1 to 65535", request->port);
    return action->has_target ? check_path(name, request->target, err) : 0;
}

static void describe(sandbox_job *job, const sandbox_request *request)
{
    bool streamed = request->flags & SANDBOX_REQUEST_STREAMED;
    double usual_timeout = streamed ? SANDBOX_FOREVER : USUAL_TIMEOUT;
    struct abx_job *asked = &job->asked;
    asked->action = request->action;
    asked->flags = request->flags;
    asked->mode = request->mode;
    asked->port = request->port;
    asked->mtime = request->mtime_ns;
    asked->max_size = request->max_size ?: (streamed ? SANDBOX_UNLIMITED : USUAL_MAX_SIZE);
    asked->timeout = abx_from_seconds(request->timeout > 0 ? request->timeout : usual_timeout);

    int stream = actions[request->action].stream;
    if (stream >= 0) {
        job->streams[stream].mode = streamed ? SANDBOX_IO_STREAM : SANDBOX_IO_CAPTURE;
        job->streams[stream].capture.limit = asked->max_size;
    }
    job->input = request->data ?: "";
    job->input_left = request->length;
}

/* Whatever it returns, `*job` is the caller's to free. */
static int start(sandbox *box, const sandbox_request *given, sandbox_job **job, sandbox_error *err)
{
    sandbox_request request;
    char port[16];
    ABX_AUTO_BUFFER strings = {0};
    if (!given)
        return abx_refuse(err, "request", "the request is NULL");
    ABX_TRY(abx_read_sized(&request, sizeof request, given, "sandbox_request", err));
    ABX_TRY(check(&request, err));

    (void)snprintf(port, sizeof port, "to port %u", request.port & 0xffff);
    const char *path = request.action == SANDBOX_ACTION_CONNECT ? port : request.path;
    const char *target = actions[request.action].has_target ? request.target : "";
    ABX_TRY(abx_job_new(box, path, target, job, err));
    if (request.action == SANDBOX_ACTION_CONNECT && abx_is_in_place(box))
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "connect",
                        "connect: at the landlock level a guest has no network, and so no servers; "
                        "that takes isolation=namespaces");
    if (request.action == SANDBOX_ACTION_CONNECT && box->outlook.wasm)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "connect",
                        "connect: at the wasm level a guest has no sockets, and so no servers; "
                        "that takes isolation=namespaces");
    describe(*job, &request);
    if (!abx_strings_add(&strings, path) || !abx_strings_add(&strings, target))
        return abx_no_memory(err);
    return abx_job_start(box, *job, &strings, err);
}

int sandbox_submit(sandbox *box, const sandbox_request *request, sandbox_job **job,
                   sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    if (!job)
        return abx_refuse(err, "request", "the place for the new job is NULL");
    *job = NULL;
    int status = start(box, request, job, err);
    if (status < 0) {
        sandbox_job_free(*job);
        *job = NULL;
    }
    return status;
}

static int errno_of(const sandbox_job *job)
{
    const struct abx_capture *capture = &job->streams[SANDBOX_STDOUT].capture;
    switch (job->outcome.reason) {
    case SANDBOX_REASON_EXITED:
    case SANDBOX_REASON_EXEC_FAILED:
        if (job->outcome.errnum != 0)
            return job->outcome.errnum;
        return capture->total > capture->limit ? EFBIG : job->abandoned ? ETIMEDOUT : 0;
    case SANDBOX_REASON_TIMEOUT:
        return ETIMEDOUT;
    case SANDBOX_REASON_MEMORY:
        return ENOMEM;
    case SANDBOX_REASON_CANCELLED:
        return ECANCELED;
    default: /* The guest killed the runner. Not EINTR, which callers would retry for ever. */
        return EIO;
    }
}

static int refuse(const sandbox_job *job, int errnum, sandbox_error *err)
{
    const char *name = actions[job->asked.action].name;
    char hint[120] = "";
    if (errnum == EFBIG && job->asked.action != SANDBOX_ACTION_WRITE)
        (void)snprintf(hint, sizeof hint, " (raise max_size, now %s)",
                       abx_show_quantity(ABX_SIZE, (double)job->asked.max_size).text);
    const char *cause = abx_errno_text(errnum);
    if (errnum == EINVAL && job->asked.action <= SANDBOX_ACTION_WRITE)
        cause = "Not a regular file";
    if (errnum == ENOSPC && (job->outcome.limits_hit & SANDBOX_LIMIT_SCRATCH_SIZE))
        (void)snprintf(hint, sizeof hint, " (raise memory, or scratch_size)");
    if (job->has_cow && (errnum == EACCES || errnum == EOVERFLOW))
        (void)snprintf(hint, sizeof hint, " (" ABX_FOREIGN_FILE_HINT ")");
    return abx_fail(err, SANDBOX_ERR_FILE, errnum, name, "%s %s%s%s: %s%s", name, job->subject,
                    job->place[0] ? " to " : "", job->place, cause, hint);
}

/* Returns an errno. */
static int fill_reply(struct owned_reply *owned, sandbox_job *job)
{
    uint32_t action = job->asked.action;
    struct abx_capture *capture = &job->streams[SANDBOX_STDOUT].capture;
    sandbox_output output;
    *owned = (struct owned_reply){.reply = {.data = "", .fd = abx_take_fd(&job->socket)}};
    abx_capture_finish(capture, &output);
    owned->bytes = capture->kept;
    capture->kept = (struct abx_buffer){0};

    if (action == SANDBOX_ACTION_READ) {
        owned->reply.data = output.data;
        owned->reply.length = output.length;
    }
    if (action == SANDBOX_ACTION_CONNECT)
        return owned->reply.fd >= 0 && fcntl(owned->reply.fd, F_SETFL, 0) == 0 ? 0 : EBADMSG;
    if (action != SANDBOX_ACTION_STAT && action != SANDBOX_ACTION_LIST)
        return 0;
    int errnum = abx_entries_parse(&owned->entries, output.data, output.length,
                                   action == SANDBOX_ACTION_LIST);
    owned->reply.entries = owned->entries.sorted;
    owned->reply.count = owned->entries.count;
    return errnum;
}

static int take_reply(sandbox_job *job, sandbox_reply **reply, sandbox_error *err)
{
    int errnum = errno_of(job);
    if (errnum != 0)
        return refuse(job, errnum, err);
    if (!reply)
        return 0;
    if (job->replied)
        return abx_refuse(err, "reply", "this job has already given its reply");
    struct owned_reply *owned = malloc(sizeof *owned);
    if (!owned)
        return abx_no_memory(err);

    job->replied = true;
    errnum = fill_reply(owned, job);
    if (errnum != 0) {
        sandbox_reply_free(&owned->reply);
        return errnum == ENOMEM ? abx_no_memory(err) : refuse(job, errnum, err);
    }
    *reply = &owned->reply;
    return 0;
}

int sandbox_job_reply(sandbox_job *job, double wait, sandbox_reply **reply, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    if (reply)
        *reply = NULL;
    ABX_TRY(abx_job_check(job, err));
    if (job->asked.action == ABX_RUN)
        return abx_refuse(err, "reply", "this job is a command; use sandbox_job_wait");
    ABX_TRY(abx_job_finish(job, wait, err));
    pthread_mutex_lock(&job->lock);
    int status = take_reply(job, reply, err);
    pthread_mutex_unlock(&job->lock);
    return status;
}

int sandbox_call(sandbox *box, const sandbox_request *request, sandbox_reply **reply,
                 sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_AUTO_JOB *job = NULL;
    if (reply)
        *reply = NULL;
    if (request && request->size >= offsetof(sandbox_request, path) &&
        (request->flags & SANDBOX_REQUEST_STREAMED))
        return abx_refuse(err, "request", "to stream a file, use sandbox_submit");
    ABX_TRY(start(box, request, &job, err));
    return sandbox_job_reply(job, SANDBOX_FOREVER, reply, err);
}

sandbox_reply *abx_reply_of(struct abx_buffer *bytes)
{
    struct owned_reply *owned = abx_buffer_add(bytes, "", 1) ? malloc(sizeof *owned) : NULL;
    if (!owned)
        return NULL;
    *owned = (struct owned_reply){{bytes->data, bytes->length - 1, .fd = -1}, *bytes};
    *bytes = (struct abx_buffer){0};
    return &owned->reply;
}

void sandbox_reply_free(sandbox_reply *reply)
{
    struct owned_reply *owned = (struct owned_reply *)reply;
    if (!owned)
        return;
    abx_close(&reply->fd);
    abx_buffer_free(&owned->bytes);
    abx_entries_free(&owned->entries);
    free(owned);
}
