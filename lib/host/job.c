#include "host/job.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "host/forks.h"
#include "host/sandbox.h"
#include "host/wasm/compilation.h"
#include "wire/strings.h"

int abx_job_check(const sandbox_job *job, sandbox_error *err)
{
    return job ? abx_check_owner(job->owner, "job", err)
               : abx_refuse(err, "job", "the job is NULL");
}

int abx_job_new(sandbox *box, const char *subject, const char *place, sandbox_job **job,
                sandbox_error *err)
{
    ABX_TRY(abx_sandbox_check(box, err));
    sandbox_job *made = malloc(sizeof *made);
    if (!made)
        return abx_no_memory(err);
    *made = (sandbox_job){
        .owner = box->owner,
        .status = -1,
        .asked = {.type = ABX_JOB, .cpu_time = ABX_NEVER},
        .limits = box->limits,
        .tag = box->tag,
        .in_place = abx_is_in_place(box),
        .has_cow = box->has_cow,
        .subject = strndup(subject, 1024),
        .place = strndup(place, 1024),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .socket = -1,
        .flush_deadline = ABX_NEVER,
        .poller = ABX_NO_POLLER,
    };
    for (int i = 0; i < ABX_STREAMS; i++)
        made->streams[i] =
            (struct abx_stream){.fd = -1, .mode = SANDBOX_IO_DISCARD, .cap = SANDBOX_UNLIMITED};
    *job = made;
    return made->subject && made->place ? 0 : abx_no_memory(err);
}

/*
 * Streams cross as sockets. A pipe shared with the guest would let it hold the pipe's lock, and so
 * block the host in a read that no deadline ends.
 */
static int make_descriptors(sandbox_job *job, const struct abx_buffer *strings,
                            struct abx_fds *theirs)
{
    *theirs = (struct abx_fds){1, {-1}};
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, &job->status, &theirs->fd[0]));
    int file = abx_sealed_file("agentbox-job", strings->data, strings->length, false);
    ABX_TRY(file);
    abx_fds_add(theirs, file);
    for (int i = 0; i < ABX_STREAMS; i++) {
        struct abx_stream *stream = &job->streams[i];
        if (stream->mode != SANDBOX_IO_CAPTURE && stream->mode != SANDBOX_IO_STREAM)
            continue;
        theirs->fd[theirs->count] = -1;
        ABX_TRY(abx_stream_pair(&stream->fd, &theirs->fd[theirs->count++]));
        stream->pumping = stream->mode == SANDBOX_IO_CAPTURE;
        job->asked.streams |= 1U << i;
    }
    return 0;
}

int abx_job_send(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                 const struct abx_fds *attachments, sandbox_error *err)
{
    ABX_AUTO_FDS theirs = {0};
    if (make_descriptors(job, strings, &theirs) < 0)
        return abx_fail_errno(err, "start", "make the descriptors for %s", job->subject);
    struct abx_fds all = theirs;
    for (size_t i = 0; attachments && i < attachments->count; i++)
        abx_fds_add(&all, attachments->fd[i]);
    return abx_sandbox_send(box, &job->asked, sizeof job->asked, &all, err);
}

static int send_alone(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                      sandbox_error *err)
{
    ABX_HOLD_FORKS;
    job->asked.deadline = abx_after(job->asked.timeout);
    return abx_job_send(box, job, strings, NULL, err);
}

int abx_job_start(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                  sandbox_error *err)
{
    return abx_sandbox_sent(box, send_alone(box, job, strings, err), err);
}

void sandbox_job_free(sandbox_job *job)
{
    if (!job)
        return;
    /* Closing alone would tell nobody while a forked child holds these sockets too. */
    bool ours = job->owner == getpid();
    if (ours && job->status >= 0 && !job->ended)
        shutdown(job->status, SHUT_RDWR);
    for (int i = 0; i < ABX_STREAMS; i++) {
        if (ours && job->streams[i].mode == SANDBOX_IO_STREAM && job->streams[i].fd >= 0)
            shutdown(job->streams[i].fd, SHUT_RDWR);
        abx_close(&job->streams[i].fd);
        abx_buffer_free(&job->streams[i].capture.kept);
    }
    if (job->compilation)
        abx_end_compilation(job->compilation);
    abx_close(&job->status);
    abx_close(&job->socket);
    if (job->poller.fd >= 0)
        abx_poller_close(&job->poller);
    sandbox_result_free(job->result);
    if (job->answers)
        abx_answers_free(job->answers);
    free(job->subject);
    free(job->place);
    free(job);
}
