/* The streams of a job that the caller reads and writes itself. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "host/job.h"

/* What a socket that polls as writable is all but sure to take. */
#define LONGEST_AUDITED_WRITE ((size_t)64 << 10)

static const char *const names[ABX_STANDARD_STREAMS] = {"stdin", "stdout", "stderr"};

int sandbox_job_stream_fd(sandbox_job *job, int stream, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    ABX_TRY(abx_job_check(job, err));
    if (stream < 0 || stream >= ABX_STANDARD_STREAMS)
        return abx_refuse(err, "stream", "there is no stream %d", stream);
    if (job->streams[stream].mode != SANDBOX_IO_STREAM)
        return abx_refuse(err, names[stream], "the %s of %s isn't streamed", names[stream],
                          job->subject);
    return job->streams[stream].fd;
}

/* After a transfer that failed: returns 0 if it is worth another try. */
static int await_stream(const sandbox_job *job, int stream, int64_t deadline, sandbox_error *err)
{
    if (errno != EAGAIN && errno != EINTR)
        return abx_fail_file(err, names[stream], "%s of %s", names[stream], job->subject);
    short events = stream == SANDBOX_STDIN ? POLLOUT : POLLIN;
    if (abx_now() < deadline && abx_poll_one(job->streams[stream].fd, events, deadline) > 0)
        return 0;
    return abx_fail(err, SANDBOX_ERR_AGAIN, EAGAIN, names[stream], "the %s of %s isn't ready",
                    names[stream], job->subject);
}

/* Like recv. The head is handed on as it comes, and the tail once it is known to be the tail. */
static ssize_t take_capped(struct abx_stream *stream, char *buffer, size_t size)
{
    uint64_t head = stream->cap - stream->cap / 2;
    bool in_head = stream->received < head;
    size_t most = in_head ? ABX_MIN(size, head - stream->received) : size;
    ssize_t length = stream->complete ? 0 : recv(stream->fd, buffer, most, MSG_DONTWAIT);
    stream->received += length > 0 ? (uint64_t)length : 0;
    if (length < 0 || in_head)
        return length;
    if (length > 0) {
        errno = abx_capture_add(&stream->capture, buffer, (size_t)length) ? EAGAIN : ENOMEM;
        return -1;
    }

    if (!stream->complete)
        abx_capture_finish(&stream->capture, &(sandbox_output){0});
    stream->complete = true;
    size_t part = ABX_MIN(size, stream->capture.kept.length - stream->delivered);
    if (part > 0)
        memcpy(buffer, stream->capture.kept.data + stream->delivered, part);
    stream->delivered += part;
    return (ssize_t)part;
}

static ssize_t take(sandbox_job *job, struct abx_stream *stream, void *buffer, size_t size,
                    bool may_block)
{
    ssize_t length = 0;
    if (stream->cap == SANDBOX_UNLIMITED) {
        length = recv(stream->fd, buffer, size, may_block ? 0 : MSG_DONTWAIT);
        stream->received += length > 0 ? (uint64_t)length : 0;
    } else {
        pthread_mutex_lock(&job->lock);
        length = take_capped(stream, buffer, size);
        pthread_mutex_unlock(&job->lock);
    }
    return length;
}

/* A stream also ends when its sandbox does, and that mustn't pass for the whole of it. */
static int check_whole(sandbox_job *job, int index, sandbox_error *err)
{
    const struct abx_stream *stream = &job->streams[index];
    abx_job_finish(job, 0, NULL); /* the outcome may be waiting, with nobody having asked */
    pthread_mutex_lock(&job->lock);
    uint64_t written = job->ended ? job->outcome.written[index - SANDBOX_STDOUT] : 0;
    pthread_mutex_unlock(&job->lock);
    if (stream->closed || stream->received >= written)
        return 0;
    return abx_fail(err, SANDBOX_ERR_LOST, EPIPE, names[index],
                    "the end of the %s of %s was lost; read it before the sandbox ends",
                    names[index], job->subject);
}

ptrdiff_t sandbox_job_read(sandbox_job *job, int stream, void *buffer, size_t size, double wait,
                           sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    int64_t deadline = abx_after(abx_from_seconds(wait));
    ABX_TRY(sandbox_job_stream_fd(job, stream, err));
    if (stream == SANDBOX_STDIN || !buffer || size == 0)
        return abx_refuse(err, "read", "a read needs stdout or stderr, and a buffer with room");
    for (;;) {
        ssize_t length = take(job, &job->streams[stream], buffer, size, deadline == ABX_NEVER);
        if (length >= 0)
            return length > 0 ? length : check_whole(job, stream, err);
        ABX_TRY(await_stream(job, stream, deadline, err));
    }
}

static int tell_of_input(const sandbox_job *job, const struct abx_hasher *input)
{
    struct abx_order order = {ABX_ORDER, ABX_INPUT, .input = abx_digest_so_far(*input)};
    return abx_send(job->status, &order, sizeof order, NULL, 0) < 0 && errno != EPIPE ? -1 : 0;
}

/* Like send. The keeper hears of the bytes first, since the command may end as soon as it has them.
 */
static ssize_t send_audited(sandbox_job *job, int fd, const void *data, size_t length)
{
    struct abx_hasher offered = job->streamed;
    if (abx_poll_one(fd, POLLOUT, 0) == 0) {
        errno = EAGAIN;
        return -1;
    }
    length = ABX_MIN(length, LONGEST_AUDITED_WRITE);
    abx_hasher_add(&offered, data, length);
    ABX_TRY(tell_of_input(job, &offered));
    ssize_t sent = send(fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent == (ssize_t)length) {
        job->streamed = offered;
        return sent;
    }
    int errnum = errno;
    abx_hasher_add(&job->streamed, data, sent < 0 ? 0 : (size_t)sent);
    tell_of_input(job, &job->streamed);
    errno = errnum;
    return sent;
}

static ssize_t send_input(sandbox_job *job, int fd, const void *data, size_t length)
{
    if (!job->audited)
        return send(fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    pthread_mutex_lock(&job->lock);
    ssize_t sent = send_audited(job, fd, data, length);
    pthread_mutex_unlock(&job->lock);
    return sent;
}

ptrdiff_t sandbox_job_write(sandbox_job *job, const void *data, size_t length, double wait,
                            sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    int64_t deadline = abx_after(abx_from_seconds(wait));
    int fd = sandbox_job_stream_fd(job, SANDBOX_STDIN, err);
    ABX_TRY(fd);
    if (!data && length > 0)
        return abx_refuse(err, "write", "the data to write is NULL");
    for (;;) {
        ssize_t sent = send_input(job, fd, data, length);
        if (sent >= 0)
            return sent;
        if (errno == ECONNRESET)
            errno = EPIPE;
        ABX_TRY(await_stream(job, SANDBOX_STDIN, deadline, err));
    }
}

int sandbox_job_close(sandbox_job *job, int stream, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    int fd = sandbox_job_stream_fd(job, stream, err);
    ABX_TRY(fd);
    job->streams[stream].closed = true;
    shutdown(fd, SHUT_RDWR);
    return 0;
}

static int make_poller(sandbox_job *job)
{
    if (abx_poller_open(&job->poller) == 0 && abx_job_update_poller(job) == 0)
        return 0;
    abx_poller_close(&job->poller);
    return -1;
}

int sandbox_job_fd(sandbox_job *job, sandbox_error *err)
{
    ABX_ERRORS_OF(job);
    ABX_TRY(abx_job_check(job, err));
    pthread_mutex_lock(&job->lock);
    int fd = job->poller.fd >= 0 || make_poller(job) == 0
                 ? job->poller.fd
                 : abx_fail_errno(err, "job", "make the job's descriptor");
    pthread_mutex_unlock(&job->lock);
    return fd;
}
