/* From a cell's turn to its result. The interpreter is hostile, so every phase has a deadline. */
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "host/cells/cell.h"

#define INTERRUPT_SIGNAL 63 /* as in lib/interpreter/_agentbox/cells.py */

#define QUEUE_ROUND (2 * ABX_MILLISECOND)
#define QUICK (10 * ABX_MILLISECOND) /* a cell that takes longer is made known to the keeper */
#define NUDGE_ROUND (100 * ABX_MILLISECOND)
#define SHOVE_AFTER (500 * ABX_MILLISECOND)
#define KILL_AFTER (2 * ABX_SECOND)
#define LONGEST_START (30 * ABX_SECOND)
#define DRAIN_TIME (1 * ABX_SECOND)

enum {
    MOST_DRAINED = 2 << 20, /* more than a socket holds; the rest is some background task's */
    CHUNKS_PER_TURN = 64
};

static struct abx_interpreter *interpreter_of(const sandbox_cell *cell)
{
    return &cell->box->interpreter;
}

void abx_cell_withdraw(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = interpreter_of(cell);
    if (cell->phase != ABX_QUEUED && cell->phase != ABX_OVER)
        abx_drop_interpreter(interpreter);
    cell->phase = ABX_OVER;
    pthread_mutex_lock(&interpreter->lock);
    sandbox_cell **link = &interpreter->cells;
    while (*link && *link != cell)
        link = &(*link)->next;
    if (*link)
        *link = cell->next;
    pthread_mutex_unlock(&interpreter->lock);
}

/* The interpreter lives on. */
static void leave(sandbox_cell *cell)
{
    cell->phase = ABX_OVER;
    abx_cell_withdraw(cell);
}

static void fail(sandbox_cell *cell, int errnum, const char *what)
{
    errno = errnum;
    abx_describe_errno(&cell->error, 0, "cell", "%s", what);
    abx_cell_withdraw(cell);
}

static void tell_keeper(sandbox_cell *cell, uint32_t kind)
{
    cell->order.kind = kind;
    cell->known = true;
    if (cell->phase != ABX_OVER &&
        abx_job_order(interpreter_of(cell)->job, cell->order, &cell->error) < 0)
        abx_cell_withdraw(cell);
}

static void conclude(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = interpreter_of(cell);
    struct abx_answers *answers = cell->account->answers;
    struct abx_outcome *outcome = &cell->account->outcome;
    outcome->wall_time = abx_now() - cell->began;
    outcome->written[0] = outcome->written[1] = 0;
    if (cell->died) {
        answers->done = false;
        answers->died = true;
        interpreter->has_state &= outcome->reason != SANDBOX_REASON_EXEC_FAILED;
        abx_drop_interpreter(interpreter);
    } else {
        outcome->reason = SANDBOX_REASON_EXITED;
        outcome->exit_status = answers->raised.name != NULL;
        outcome->cpu_time =
            ABX_MAX(outcome->cpu_time, ABX_MIN(answers->cpu_time, outcome->wall_time));
    }
    outcome->reason = cell->verdict ?: outcome->reason;
    if (cell->phase != ABX_QUEUED) {
        answers->state_lost = interpreter->lost_state;
        interpreter->lost_state = false;
    }
    leave(cell);
}

/* ---- Starting ---- */

static void send_code(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = interpreter_of(cell);
    char room[24];
    (void)snprintf(room, sizeof room, "%llu", (unsigned long long)cell->account->answers->room);
    cell->phase = ABX_RUNNING;
    interpreter->has_state = true;
    if (!abx_post_frame(interpreter, ABX_FRAME_CODE,
                        (const char *[]){room, cell->tools.data, cell->source}, 3))
        fail(cell, ENOMEM, "send the code");
    free(cell->source);
    cell->source = NULL;
}

static void watch_start(const sandbox_cell *cell, struct pollfd watched[ABX_CELL_WATCHES])
{
    const sandbox_job *job = interpreter_of(cell)->job;
    watched[ABX_ANSWERS] = (struct pollfd){job->streams[ABX_ANSWERS].fd, POLLIN, 0};
    watched[ABX_STREAMS] = (struct pollfd){job->status, POLLIN, 0};
}

/* Pyodide takes seconds to start. If that counted, a cell with short limits could never run. */
static bool awaits_start(sandbox_cell *cell)
{
    struct pollfd watched[ABX_CELL_WATCHES];
    if (!cell->box->outlook.wasm || interpreter_of(cell)->has_state)
        return false;
    cell->starting_since = cell->starting_since ?: abx_now();
    int64_t waited = abx_now() - cell->starting_since;
    watch_start(cell, watched);
    if (waited < LONGEST_START && abx_poll(watched + ABX_ANSWERS, 2, 0) <= 0)
        return true;
    cell->began += waited;
    cell->deadline = cell->deadline > ABX_NEVER - waited ? ABX_NEVER : cell->deadline + waited;
    return false;
}

static void await_turn(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = interpreter_of(cell);
    pthread_mutex_lock(&interpreter->lock);
    bool first = interpreter->cells == cell;
    pthread_mutex_unlock(&interpreter->lock);
    if (!first && !cell->verdict && abx_now() >= cell->deadline)
        cell->verdict = SANDBOX_REASON_TIMEOUT;
    if (cell->verdict) {
        conclude(cell);
    } else if (first && !cell->starting_since &&
               abx_ensure_interpreter(cell->box, &cell->error) < 0) {
        leave(cell);
    } else if (first && awaits_start(cell)) {
        return;
    } else if (first && (cell->box->watched || cell->order.cpu_time != ABX_NEVER)) {
        cell->phase = ABX_ASKING;
        tell_keeper(cell, ABX_CELL_ASK);
    } else if (first) {
        send_code(cell);
    }
}

/* ---- Listening ---- */

static void start_draining(sandbox_cell *cell)
{
    cell->phase = ABX_DRAINING;
    cell->drain_deadline = abx_after(DRAIN_TIME);
    cell->owes_answer = false;
}

/* Returns whether a tally came. The interpreter's end may come in its place. */
static bool hear_keeper(sandbox_cell *cell)
{
    struct abx_outcome *outcome = &cell->account->outcome;
    ssize_t length = abx_receive(interpreter_of(cell)->job->status, outcome, sizeof *outcome, NULL,
                                 MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return false;
    if (length != sizeof *outcome)
        abx_describe(&outcome->error, SANDBOX_ERR_LOST, EPIPE, "keeper",
                     "the process that kept this sandbox was killed, or ran out of descriptors");
    bool tally = length == sizeof *outcome && outcome->type == ABX_TALLY;
    if (outcome->error.kind != 0) {
        cell->error = outcome->error;
        (tally ? leave : abx_cell_withdraw)(cell);
    } else if (!tally) {
        cell->died = true;
        start_draining(cell);
    }
    return tally && cell->phase != ABX_OVER;
}

static void kill_interpreter(sandbox_cell *cell)
{
    cell->killed = true;
    cell->owes_answer = false;
    cell->order.reason = cell->verdict ?: SANDBOX_REASON_SIGNALED;
    tell_keeper(cell, ABX_KILL);
}

/* One that ends a cell without having read it could make the host keep every cell's code. */
static void hear_interpreter(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = interpreter_of(cell);
    struct abx_answers *answers = cell->account->answers;
    ABX_AUTO_FREE char *call = NULL;
    int errnum = abx_receive_frames(interpreter, answers, cell->tools.data, &call);
    /* Node would die of the signals. Pyodide watches for the frame instead. */
    interpreter->listening |= answers->greeted && !cell->box->outlook.wasm;
    bool behind = abx_unsent(interpreter) > sizeof(struct abx_frame);
    if (errnum == EBADMSG || (errnum == 0 && (behind || (call && cell->owes_answer)))) {
        answers->garbled = true;
        kill_interpreter(cell);
    } else if (errnum == EPIPE) {
        cell->ended[ABX_ANSWERS] = true;
    } else if (errnum != 0 && errnum != EAGAIN) {
        fail(cell, errnum, "receive the interpreter's answer");
    } else if (answers->done) {
        start_draining(cell);
    } else if (call && !cell->verdict) {
        free(cell->call);
        cell->call = call;
        call = NULL;
        cell->owes_answer = true;
        cell->unannounced = true;
    }
}

/* Returns whether there was anything. If the cell streams, that is now an event. */
static bool read_output(sandbox_cell *cell, int index)
{
    char own[ABX_CHUNK];
    char *chunk = cell->streamed ? cell->chunk : own;
    if (cell->ended[index] || cell->drained[index] > MOST_DRAINED)
        return false;
    ssize_t length =
        recv(interpreter_of(cell)->job->streams[index].fd, chunk, ABX_CHUNK, MSG_DONTWAIT);
    cell->ended[index] = length == 0 || (length < 0 && errno == ECONNRESET);
    if (length < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET)
        fail(cell, errno, "receive the output");
    if (length <= 0)
        return false;
    cell->drained[index] += cell->phase == ABX_DRAINING || cell->unannounced ? (uint64_t)length : 0;
    if (!abx_capture_add(&cell->account->streams[index].capture, chunk, (size_t)length))
        fail(cell, ENOMEM, "keep the output; lower max_output");
    if (cell->streamed) {
        chunk[length] = '\0';
        cell->event =
            (sandbox_event){index == SANDBOX_STDOUT ? SANDBOX_EVENT_STDOUT : SANDBOX_EVENT_STDERR,
                            .data = chunk, .length = (size_t)length};
    }
    return true;
}

/* Returns whether both streams are dry. They take turns, so that neither starves the other. */
static bool read_outputs(sandbox_cell *cell)
{
    int dry = 0;
    for (int turn = 0;
         turn < CHUNKS_PER_TURN && dry < 2 && !cell->event.kind && cell->phase != ABX_OVER;
         turn++) {
        dry = read_output(cell, SANDBOX_STDOUT + cell->next_stream) ? 0 : dry + 1;
        cell->next_stream ^= 1;
    }
    return dry == 2 && cell->phase != ABX_OVER;
}

/* What was printed before a call comes before it. */
static void announce_call(sandbox_cell *cell)
{
    const char *json = cell->call + strlen(cell->call) + 1;
    cell->unannounced = false;
    memset(cell->drained, 0, sizeof cell->drained);
    if (cell->owes_answer)
        cell->event = (sandbox_event){SANDBOX_EVENT_CALL, cell->call, json, strlen(json)};
}

/* ---- Stopping ---- */

static void signal_interpreter(sandbox_cell *cell, uint32_t kind, uint32_t signal)
{
    cell->order.signal = signal;
    tell_keeper(cell, kind);
}

/* The signal is repeated, in case it came before the code. SIGINT then ends what os.system waits
 * for. */
static void nudge(sandbox_cell *cell)
{
    int64_t waited = abx_now() - cell->stopping_since;
    cell->next_nudge = abx_after(NUDGE_ROUND);
    if (waited >= KILL_AFTER) {
        kill_interpreter(cell);
    } else if (waited >= SHOVE_AFTER && !cell->shoved && interpreter_of(cell)->listening) {
        cell->shoved = true;
        signal_interpreter(cell, ABX_SIGNAL_GROUP, SIGINT);
    } else if (interpreter_of(cell)->listening) {
        signal_interpreter(cell, ABX_SIGNAL, INTERRUPT_SIGNAL);
    }
}

static void watch_clock(sandbox_cell *cell)
{
    int64_t now = abx_now();
    if (!cell->verdict && now >= cell->deadline)
        cell->verdict = SANDBOX_REASON_TIMEOUT;
    if (!cell->known && (cell->verdict || now - cell->began >= QUICK))
        tell_keeper(cell, ABX_CELL_BEGUN);
    if (!cell->verdict || cell->killed || cell->phase != ABX_RUNNING)
        return;
    if (!cell->stopping_since) {
        cell->stopping_since = now;
        cell->owes_answer = false;
        if (!abx_post_frame(interpreter_of(cell), ABX_FRAME_INTERRUPT, NULL, 0))
            kill_interpreter(cell);
    }
    if (now >= cell->next_nudge && !cell->killed)
        nudge(cell);
}

/* ---- The phases ---- */

static void run(sandbox_cell *cell)
{
    if (!cell->killed && !cell->ended[ABX_ANSWERS])
        hear_interpreter(cell);
    if (cell->phase == ABX_RUNNING)
        hear_keeper(cell);
    if (cell->phase == ABX_RUNNING)
        watch_clock(cell);
    int errnum = cell->phase == ABX_RUNNING ? abx_send_frames(interpreter_of(cell)) : 0;
    if (errnum != 0)
        fail(cell, errnum, "send to the interpreter");
    if (cell->phase == ABX_RUNNING && read_outputs(cell) && cell->unannounced)
        announce_call(cell);
}

static void drain(sandbox_cell *cell)
{
    const struct abx_answers *answers = cell->account->answers;
    if (!read_outputs(cell))
        return;
    if (cell->died && !(cell->ended[SANDBOX_STDOUT] && cell->ended[SANDBOX_STDERR]) &&
        abx_now() < cell->drain_deadline)
        return;
    if (cell->died || (!cell->known && !answers->raised.name && !cell->verdict)) {
        conclude(cell);
        return;
    }
    cell->phase = ABX_SETTLING;
    cell->order.reason = cell->verdict;
    cell->order.raised = answers->raised.name != NULL;
    for (int i = SANDBOX_STDOUT; i <= SANDBOX_STDERR; i++)
        cell->order.written[i - SANDBOX_STDOUT] = cell->account->streams[i].capture.total;
    if (!cell->known)
        tell_keeper(cell, ABX_CELL_BEGUN);
    tell_keeper(cell, ABX_CELL_END);
}

void abx_cell_advance(sandbox_cell *cell)
{
    enum abx_phase before = cell->phase;
    if (cell->phase == ABX_QUEUED)
        await_turn(cell);
    else if (cell->phase == ABX_ASKING && hear_keeper(cell))
        (cell->verdict ? start_draining : send_code)(cell);
    if (cell->phase == ABX_RUNNING && before != ABX_RUNNING) /* no answer can have come yet */
        abx_send_frames(interpreter_of(cell));
    else if (cell->phase == ABX_RUNNING)
        run(cell);
    if (cell->phase == ABX_DRAINING && !cell->event.kind)
        drain(cell);
    else if (cell->phase == ABX_SETTLING && hear_keeper(cell))
        conclude(cell);
}

int64_t abx_cell_wants(const sandbox_cell *cell, struct pollfd watched[ABX_CELL_WATCHES])
{
    const struct abx_interpreter *interpreter = interpreter_of(cell);
    for (int i = 0; i < ABX_CELL_WATCHES; i++)
        watched[i] = (struct pollfd){-1, i == SANDBOX_STDIN ? POLLOUT : POLLIN, 0};
    if (cell->phase == ABX_QUEUED && cell->starting_since && !cell->verdict) {
        watch_start(cell, watched);
        return cell->starting_since + LONGEST_START;
    }
    if (cell->phase == ABX_QUEUED || cell->phase == ABX_OVER)
        return cell->phase == ABX_OVER || cell->verdict ? 0 : abx_after(QUEUE_ROUND);
    bool running = cell->phase == ABX_RUNNING;
    for (int i = 0; i < ABX_STREAMS; i++) {
        bool wanted = i == SANDBOX_STDIN ? running && abx_unsent(interpreter) > 0
                      : i == ABX_ANSWERS ? running && !cell->killed
                                         : (running || cell->phase == ABX_DRAINING) &&
                                               cell->drained[i] <= MOST_DRAINED;
        watched[i].fd = wanted && !cell->ended[i] ? interpreter->job->streams[i].fd : -1;
    }
    if (cell->phase == ABX_DRAINING)
        return cell->died && (watched[SANDBOX_STDOUT].fd >= 0 || watched[SANDBOX_STDERR].fd >= 0)
                   ? cell->drain_deadline
                   : 0;
    watched[ABX_STREAMS].fd = interpreter->job->status;
    if (running && cell->unannounced)
        return 0;
    if (!running || cell->killed)
        return ABX_NEVER;
    return cell->verdict ? cell->next_nudge
                         : ABX_MIN(cell->deadline, cell->known ? ABX_NEVER : cell->began + QUICK);
}
