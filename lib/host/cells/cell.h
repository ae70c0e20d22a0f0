/* The host's side of one cell. cell.c has its public calls, and cell_steps.c moves it along. */
#pragma once

#include <poll.h>

#include "host/cells/interpreter.h"

enum abx_phase {
    ABX_QUEUED, /* behind another cell */
    ABX_ASKING, /* the keeper, whether it may run */
    ABX_RUNNING,
    ABX_DRAINING, /* it is over, or the interpreter is, and output is still to be read */
    ABX_SETTLING, /* with the keeper, for its figures */
    ABX_OVER,
};

/* What a cell waits on: the interpreter's streams, and then the keeper. */
#define ABX_CELL_WATCHES (ABX_STREAMS + 1)

struct sandbox_cell {
    sandbox *box;
    sandbox_cell *next;
    sandbox_job
        *account; /* never started: it gathers the limits, output and outcome for the result */
    struct abx_buffer tools;
    struct abx_order order; /* what the keeper is told of it */
    bool streamed;

    pthread_mutex_t lock; /* over all that follows */
    enum abx_phase phase;
    char *source; /* until it has been sent */
    int64_t began, deadline;
    int64_t starting_since; /* it is first in the queue, and waits there for Pyodide; or 0 */
    bool known;             /* to the keeper */
    uint32_t verdict;       /* timeout or cancelled, once it is being stopped */
    int64_t stopping_since, next_nudge;
    bool shoved, killed, died;
    bool ended[ABX_STREAMS];
    int64_t drain_deadline;
    uint64_t drained[ABX_STREAMS];
    int next_stream;

    char *call; /* the latest: the tool's name, and its JSON */
    bool owes_answer, unannounced;
    char *chunk;         /* of streamed output */
    sandbox_event event; /* its kind is 0 while there is none to give */
    sandbox_error error; /* why it is over, if it failed */

    struct abx_poller poller; /* opened on demand */
};

/* The bytes that a streamed event may bring. */
#define ABX_CHUNK (32 << 10)

/* These need the cell's lock. The first never blocks, and stops at an event or a failure. */
void abx_cell_advance(sandbox_cell *cell);

/* What it waits for, where a descriptor may be -1. Returns when to advance it in any case. */
int64_t abx_cell_wants(const sandbox_cell *cell, struct pollfd watched[ABX_CELL_WATCHES]);

/* Gives up its turn. If it is still running, the interpreter is killed. */
void abx_cell_withdraw(sandbox_cell *cell);
