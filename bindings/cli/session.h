/* What run and run-code share: one sandbox, from its making to the exit status. */
#pragma once

#include <signal.h>

#include "cli.h"

struct session {
    const struct order *order;
    sandbox_options options;
    sandbox *box;
    sandbox_info info;
    sandbox_job *job; /* this or the next */
    sandbox_cell *cell;
    sandbox_result *result;
    sigset_t caught;
    int signals;
    int interruption;      /* the signal that ended the run, or 0 */
    sandbox_error failure; /* of the last steps, to be said once the output has passed */
};

/* session.c, in the order of use. The handles are never freed: threads that block on the host's
 * streams may still hold them. */
void plan_session(struct session *session, const struct order *order);
void start_sandbox(struct session *session);
/* Returns whether `fd` turned readable, and acts on signals meanwhile. */
bool await(struct session *session, int fd, int milliseconds);
void end_sandbox(struct session *session);
int conclude(struct session *session);

/* copies.c: --copy-in and --copy-out. The second sets `failure`. */
void check_copies(const struct order *order);
void copy_in(const struct session *session);
void copy_out(struct session *session);

/* publish.c: --publish */
void check_ports(const struct order *order);
void publish_ports(const struct session *session);

/* streams.c: returns a descriptor from which a byte can be read as each output stream ends. */
int start_streams(sandbox_job *job, const sandbox_command *command);
/* Takes the last of the output into memory, so that a slow reader can't keep the sandbox alive. */
void collect_remaining_output(void);
/* Gives a result the head and tail of what has passed, for its summary. */
void recall_output(sandbox_result *result);
/* The same path, for output that is already here. */
void show_output(int stream, const char *data, size_t length);
