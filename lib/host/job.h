/* The host's side of a command or a request: its sockets, and the bytes that move through them. */
#pragma once

#include <agentbox.h>
#include <pthread.h>

#include "host/capture.h"
#include "host/cells/answers.h"
#include "host/sandbox.h"
#include "host/spawn/poller.h"
#include "policy/optional/digest.h"

#define ABX_AUTO_JOB ABX_CLEANUP(abx_job_release) sandbox_job

struct abx_stream {
    int fd;        /* stays open until the job is freed, so no thread can poll a reused number */
    uint32_t mode; /* enum sandbox_io_mode */
    bool pumping;  /* a captured stream that hasn't reached its end */
    uint64_t cap;
    struct abx_capture capture;
    /* Of a streamed one: */
    _Atomic uint64_t received;
    _Atomic bool closed; /* by the caller */
    bool complete;       /* its tail has been put in order */
    size_t delivered;    /* of that tail */
};

struct sandbox_job {
    pid_t owner;
    int status; /* orders go to the keeper, and the outcome comes back */
    struct abx_job asked;
    struct abx_limits limits;
    struct abx_tag tag;
    bool in_place, audited, has_cow;
    char *subject, *place; /* for messages: the program and its folder, or a request's paths */

    pthread_mutex_t lock; /* over all that follows, and over each stream's capture */
    struct abx_stream streams[ABX_STREAMS];
    const char *input;
    size_t input_left;
    struct abx_hasher streamed; /* to stdin, if it is audited */
    bool ended;
    struct abx_outcome outcome;
    int socket; /* from a CONNECT */
    int64_t flush_deadline;
    uint64_t late_bytes;
    bool abandoned;           /* the rest of its output never came */
    struct abx_poller poller; /* opened on demand */
    sandbox_result *result;
    bool replied;
    struct abx_compilation *_Atomic compilation; /* of its module, for the cache */
    struct abx_answers *answers; /* if it stands for a cell; its result takes them */
};

/* Makes a job that isn't running yet. Its streams are discarded until given another mode. */
int abx_job_new(sandbox *box, const char *subject, const char *place, sandbox_job **job,
                sandbox_error *err);
int abx_job_start(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                  sandbox_error *err);

/* The same, as abx_sandbox_send is used, once the deadline is set. It borrows `attachments`. */
int abx_job_send(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                 const struct abx_fds *attachments, sandbox_error *err);

/* Moves captured bytes until the job is over. It fails if the sandbox did. */
int abx_job_finish(sandbox_job *job, double wait, sandbox_error *err);

int abx_job_update_poller(sandbox_job *job); /* under its lock */

int abx_job_order(sandbox_job *job, struct abx_order order, sandbox_error *err);

/* The result of one that has ended, for the caller to free. */
int abx_job_result(sandbox_job *job, sandbox_result **result, sandbox_error *err);

int abx_job_check(const sandbox_job *job, sandbox_error *err);

static inline void abx_job_release(sandbox_job **job)
{
    sandbox_job_free(*job);
}
