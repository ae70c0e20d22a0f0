/* The streams of a job that the caller reads and writes itself. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "host/job.h"

static const char *const names[ABX_STREAMS] = {"stdin", "stdout", "stderr"};

int sandbox_job_stream_fd(sandbox_job *job, int stream, sandbox_error *err)
{
    ABX_TRY(abx_job_check(job, err));
    if (stream < 0 || stream >= ABX_STREAMS)
        return abx_refuse(err, "stream", "there is no stream %d", stream);
    if (job->streams[stream].mode != SANDBOX_STREAM)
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
    sandbox_output whole;
    ssize_t length = stream->complete ? 0 : recv(stream->fd, buffer, size, MSG_DONTWAIT);
    if (length < 0 || !abx_capture_add(&stream->capture, buffer, (size_t)length))
        return -1;
    if (length == 0 && !stream->complete)
        abx_capture_finish(&stream->capture, &whole);
    stream->complete = length == 0;

    size_t ready =
        stream->complete ? stream->capture.kept.length : abx_capture_settled(&stream->capture);
    size_t part = ABX_MIN(size, ready - stream->delivered);
    if (part > 0)
        memcpy(buffer, stream->capture.kept.data + stream->delivered, part);
    stream->delivered += part;
    errno = EAGAIN;
    return part > 0 || stream->complete ? (ssize_t)part : -1;
}

static ssize_t take(sandbox_job *job, int stream, void *buffer, size_t size, bool may_block)
{
    if (!job->streams[stream].capped)
        return recv(job->streams[stream].fd, buffer, size, may_block ? 0 : MSG_DONTWAIT);
    pthread_mutex_lock(&job->lock);
    ssize_t length = take_capped(&job->streams[stream], buffer, size);
    pthread_mutex_unlock(&job->lock);
    return length;
}

ptrdiff_t sandbox_job_read(sandbox_job *job, int stream, void *buffer, size_t size, double wait,
                           sandbox_error *err)
{
    int64_t deadline = abx_after(abx_from_seconds(wait));
    ABX_TRY(sandbox_job_stream_fd(job, stream, err));
    if (stream == SANDBOX_STDIN || !buffer || size == 0)
        return abx_refuse(err, "read", "a read needs stdout or stderr, and a buffer with room");
    for (;;) {
        ssize_t length = take(job, stream, buffer, size, deadline == ABX_NEVER);
        if (length >= 0)
            return length;
        ABX_TRY(await_stream(job, stream, deadline, err));
    }
}

ptrdiff_t sandbox_job_write(sandbox_job *job, const void *data, size_t length, double wait,
                            sandbox_error *err)
{
    int64_t deadline = abx_after(abx_from_seconds(wait));
    int fd = sandbox_job_stream_fd(job, SANDBOX_STDIN, err);
    ABX_TRY(fd);
    if (!data && length > 0)
        return abx_refuse(err, "write", "the data to write is NULL");
    for (;;) {
        ssize_t sent = send(fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            return sent;
        if (errno == ECONNRESET)
            errno = EPIPE;
        ABX_TRY(await_stream(job, SANDBOX_STDIN, deadline, err));
    }
}

int sandbox_job_close(sandbox_job *job, int stream, sandbox_error *err)
{
    int fd = sandbox_job_stream_fd(job, stream, err);
    ABX_TRY(fd);
    shutdown(fd, SHUT_RDWR);
    return 0;
}
