/* Moving a job's captured bytes and collecting its outcome. Nothing here blocks with the lock. */
#include "base/clock.h"
#include "base/error.h"
#include "host/job.h"

/*
 * After the outcome, only what was already in a pipe is still due. These bound the wait for it,
 * since the guest can stall the runner that sends it.
 */
#define FLUSH_TIME (5 * ABX_SECOND)
enum {
    FLUSH_PROGRESS = 4096,
    MAX_LATE_BYTES = 16 << 20
};

enum {
    CHUNK = 32 << 10,
    CHUNKS_PER_TURN = 64,
    WATCHED = ABX_STREAMS + 1
};

/* Bytes were lost on this side, so whatever the job goes on to do mustn't pass for its result. */
static void abort_job(sandbox_job *job, const char *what)
{
    abx_describe_errno(&job->outcome.error, 0, "job", "%s of %s", what, job->subject);
    shutdown(job->status, SHUT_RDWR);
    job->ended = true;
}

static bool is_own_failure(ssize_t length)
{
    return length < 0 && errno != EAGAIN && errno != EINTR && errno != EPIPE && errno != ECONNRESET;
}

static void feed(sandbox_job *job)
{
    struct abx_stream *stream = &job->streams[SANDBOX_STDIN];
    ssize_t sent = send(stream->fd, job->input, job->input_left, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (is_own_failure(sent)) {
        abort_job(job, "send the input");
        return;
    }
    if (sent > 0) {
        job->input += sent;
        job->input_left -= (size_t)sent;
    }
    if (job->input_left == 0 || job->ended || (sent < 0 && errno != EAGAIN && errno != EINTR)) {
        shutdown(stream->fd, SHUT_WR);
        stream->pumping = false;
    }
}

/* Returns the number of bytes taken, or -1 if memory ran out. */
static ssize_t drain(sandbox_job *job, struct abx_stream *stream)
{
    char chunk[CHUNK];
    ssize_t taken = 0;
    for (int turn = 0; turn < CHUNKS_PER_TURN && stream->pumping; turn++) {
        ssize_t length = recv(stream->fd, chunk, sizeof chunk, MSG_DONTWAIT);
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (is_own_failure(length))
            abort_job(job, "receive the output");
        if (length <= 0)
            stream->pumping = false;
        else if (abx_capture_add(&stream->capture, chunk, (size_t)length))
            taken += length;
        else
            return -1;
    }
    return taken;
}

static void collect_outcome(sandbox_job *job)
{
    ABX_AUTO_FDS fds = {0};
    struct abx_outcome *outcome = &job->outcome;
    if (abx_expect(job->status, ABX_OUTCOME, outcome, sizeof *outcome, &fds, MSG_DONTWAIT) < 0) {
        if (errno == EAGAIN)
            return;
        if (abx_is_shortage(errno))
            abort_job(job, "receive the outcome");
        else
            abx_describe(
                &outcome->error, SANDBOX_ERR_LOST, EPIPE, "keeper",
                "the process that kept this sandbox was killed, or ran out of descriptors");
    }
    if (fds.count > 0)
        job->socket = abx_take_fd(&fds.fd[0]);
    job->ended = true;
    job->flush_deadline = abx_after(FLUSH_TIME);
}

static bool is_done(const sandbox_job *job)
{
    bool flushed = !job->streams[SANDBOX_STDOUT].pumping && !job->streams[SANDBOX_STDERR].pumping;
    return job->ended && (flushed || job->abandoned || job->outcome.error.kind != 0);
}

static void pump(sandbox_job *job)
{
    if (!job->ended)
        collect_outcome(job);
    if (job->streams[SANDBOX_STDIN].pumping)
        feed(job);
    ssize_t out = drain(job, &job->streams[SANDBOX_STDOUT]);
    ssize_t errors = drain(job, &job->streams[SANDBOX_STDERR]);
    if (out < 0 || errors < 0) {
        shutdown(job->status, SHUT_RDWR);
        job->ended = true;
        abx_describe(&job->outcome.error, SANDBOX_ERR_CAPACITY, ENOMEM, "max_output",
                     "no memory is left for the output of %s; lower max_output", job->subject);
    }
    if (!job->ended || is_done(job))
        return;

    job->late_bytes += (uint64_t)(out + errors);
    if (out + errors >= FLUSH_PROGRESS)
        job->flush_deadline = abx_after(FLUSH_TIME);
    job->abandoned = job->late_bytes > MAX_LATE_BYTES || abx_now() >= job->flush_deadline;
}

static void list_watched(const sandbox_job *job, struct pollfd watched[WATCHED])
{
    for (int i = 0; i < ABX_STREAMS; i++)
        watched[i] = (struct pollfd){job->streams[i].pumping ? job->streams[i].fd : -1,
                                     i == SANDBOX_STDIN ? POLLOUT : POLLIN, 0};
    watched[ABX_STREAMS] = (struct pollfd){job->ended ? -1 : job->status, POLLIN, 0};
}

int abx_job_update_poller(sandbox_job *job)
{
    struct pollfd watched[WATCHED];
    _Static_assert(WATCHED <= ABX_MOST_POLLED, "the poller has room");
    list_watched(job, watched);
    return abx_poller_update(&job->poller, watched, WATCHED,
                             is_done(job) ? 0 : job->flush_deadline);
}

/* Returns whether the job is done, and if not, what to wait for. */
static bool take_turn(sandbox_job *job, struct pollfd watched[WATCHED], int64_t *due)
{
    pthread_mutex_lock(&job->lock);
    if (!is_done(job))
        pump(job);
    if (job->poller.fd >= 0)
        abx_job_update_poller(job);
    bool done = is_done(job);
    list_watched(job, watched);
    *due = job->flush_deadline;
    pthread_mutex_unlock(&job->lock);
    return done;
}

int abx_job_finish(sandbox_job *job, double wait, sandbox_error *err)
{
    struct pollfd watched[WATCHED];
    int64_t deadline = abx_after(abx_from_seconds(wait));
    int64_t due = ABX_NEVER;
    while (!take_turn(job, watched, &due)) {
        if (deadline != ABX_NEVER && abx_now() >= deadline)
            return abx_fail(err, SANDBOX_ERR_AGAIN, EAGAIN, "wait", "%s is still running",
                            job->subject);
        if (abx_poll(watched, WATCHED, ABX_MIN(deadline, due)) < 0)
            return abx_fail_errno(err, "wait", "wait for %s", job->subject);
    }
    return job->outcome.error.kind == 0 ? 0 : abx_relay_error(err, &job->outcome.error);
}
