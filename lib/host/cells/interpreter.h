/*
 * A sandbox's one interpreter: a job that runs lib/interpreter, and the frames on their way to and
 * from it. Nothing here blocks.
 */
#pragma once

#include "host/job.h"

/* Adds the two files of strings from which a pool's keepers start one. */
int abx_add_interpreter_commands(const sandbox *box, struct abx_fds *fds, sandbox_error *err);

/* Takes over the one that came with a pool's sandbox, or starts one if none is alive. */
int abx_ensure_interpreter(sandbox *box, sandbox_error *err);

/* Kills it, if it is running. */
void abx_drop_interpreter(struct abx_interpreter *interpreter);

/* Queues a frame of these fields. False if memory runs out. */
bool abx_post_frame(struct abx_interpreter *interpreter, uint32_t kind, const char *const *fields,
                    size_t count);

/* Sends what it can of the queue. Returns an errno, but none for an interpreter that has gone. */
int abx_send_frames(struct abx_interpreter *interpreter);

static inline size_t abx_unsent(const struct abx_interpreter *interpreter)
{
    return interpreter->outbox.length - interpreter->sent;
}

/*
 * Reads what has come, up to the end of the cell or a call, which it copies to `*call`. Returns 0
 * then, or an errno: EAGAIN, EPIPE at the stream's end, EBADMSG or a shortage.
 */
int abx_receive_frames(struct abx_interpreter *interpreter, struct abx_answers *answers,
                       const char *tools, char **call);
