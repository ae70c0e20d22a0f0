#include "host/cells/cell.h"

#include <string.h>

#include "base/clock.h"
#include "policy/optional/modules.h"
#include "policy/options.h"

#define ERRORS_OF(cell) ABX_ERRORS_OF((cell) ? (cell)->box : NULL)

/* So that a wait notices what another thread has done to the cell. */
#define LONGEST_SLEEP (50 * ABX_MILLISECOND)

static int check(const sandbox_cell *cell, sandbox_error *err)
{
    return cell ? abx_check_owner(cell->box->owner, "cell", err)
                : abx_refuse(err, "cell", "the cell is NULL");
}

static int check_length(const char *what, const char *text, sandbox_error *err)
{
    if (strnlen(text, ABX_LARGEST_MESSAGE + 1) <= ABX_LARGEST_MESSAGE)
        return 0;
    return abx_fail(err, SANDBOX_ERR_POLICY, E2BIG, what,
                    "the %s is longer than 16 MiB; pass the data in a file", what);
}

static void set_limits(sandbox_cell *cell, const sandbox_code_options *code)
{
    const sandbox *box = cell->box;
    sandbox_job *account = cell->account;
    uint64_t cap = cell->order.max_output = code->max_output ?: box->usual.max_output;
    account->asked.timeout = cell->order.timeout =
        abx_from_seconds(code->timeout > 0 ? code->timeout : box->usual.exec_timeout);
    account->asked.cpu_time = cell->order.cpu_time =
        abx_from_seconds(code->cpu_time > 0 ? code->cpu_time : box->usual.cpu_time);
    account->answers->room = ABX_MIN(cap, ABX_MOST_ROOM);
    for (int i = SANDBOX_STDOUT; i <= SANDBOX_STDERR; i++)
        account->streams[i] =
            (struct abx_stream){-1, SANDBOX_IO_CAPTURE, .cap = cap, .capture.limit = cap};
    cell->began = abx_now();
    cell->deadline = abx_after(cell->order.timeout);
}

static void take_digests(sandbox_cell *cell)
{
    struct abx_hasher hasher;
    abx_hasher_start(&hasher);
    abx_hasher_add(&hasher, cell->source, strlen(cell->source));
    cell->order.input = abx_digest_so_far(hasher);
    cell->order.argv = abx_digest_of_strings((const char *[]){"run_code", NULL});
}

static int prepare(sandbox_cell *cell, const char *source, const sandbox_code_options *code,
                   sandbox_error *err)
{
    ABX_TRY(abx_list_tools(&cell->tools, code->tools, err));
    ABX_TRY(abx_job_new(cell->box, "python3", abx_workspace_of(cell->box), &cell->account, err));
    cell->account->answers = calloc(1, sizeof *cell->account->answers);
    cell->source = strdup(source);
    cell->streamed = code->streamed;
    if (!cell->account->answers || !cell->source ||
        (cell->streamed && !(cell->chunk = malloc(ABX_CHUNK + 1))))
        return abx_no_memory(err);
    set_limits(cell, code);
    if (cell->box->audited)
        take_digests(cell);
    return 0;
}

static void join_queue(sandbox_cell *cell)
{
    struct abx_interpreter *interpreter = &cell->box->interpreter;
    pthread_mutex_lock(&interpreter->lock);
    sandbox_cell **link = &interpreter->cells;
    while (*link)
        link = &(*link)->next;
    *link = cell;
    pthread_mutex_unlock(&interpreter->lock);
}

static int start(sandbox *box, const char *source, const sandbox_code_options *given, bool blocking,
                 sandbox_cell **cell, sandbox_error *err)
{
    sandbox_code_options code;
    ABX_TRY(abx_read_code(&code, given, err));
    if (blocking && ((code.tools && code.tools[0]) || code.streamed))
        return abx_refuse(err, "code", "for tools or streaming, use sandbox_cell_start");
    ABX_TRY(source ? check_length("code", source, err)
                   : abx_refuse(err, "code", "the code is NULL"));
    ABX_TRY(abx_sandbox_check(box, err));
    sandbox_cell *made = malloc(sizeof *made);
    if (!made)
        return abx_no_memory(err);
    *made = (sandbox_cell){box, .lock = PTHREAD_MUTEX_INITIALIZER, .poller = ABX_NO_POLLER};
    box->holders++;
    int status = prepare(made, source, &code, err);
    if (status == 0) {
        join_queue(made);
        abx_cell_advance(made);
    }
    if (status == 0 && made->error.kind != 0)
        status = abx_relay_error(err, &made->error);
    if (status < 0)
        sandbox_cell_free(made);
    *cell = status < 0 ? NULL : made;
    return status;
}

int sandbox_cell_start(sandbox *box, const char *source, const sandbox_code_options *code,
                       sandbox_cell **cell, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    if (!cell)
        return abx_refuse(err, "cell", "the place for the new cell is NULL");
    *cell = NULL;
    return start(box, source, code, false, cell, err);
}

static int update_poller(sandbox_cell *cell)
{
    struct pollfd watched[ABX_CELL_WATCHES];
    _Static_assert(ABX_CELL_WATCHES <= ABX_MOST_POLLED, "the poller has room");
    int64_t due = abx_cell_wants(cell, watched);
    return abx_poller_update(&cell->poller, watched, ABX_CELL_WATCHES, due);
}

/* Releases the cell's lock. */
static int unlock(sandbox_cell *cell, sandbox_error *err)
{
    int status = cell->poller.fd >= 0 && update_poller(cell) < 0
                     ? abx_fail_errno(err, "cell", "watch the cell")
                     : 0;
    pthread_mutex_unlock(&cell->lock);
    return status;
}

int sandbox_cell_fd(sandbox_cell *cell, sandbox_error *err)
{
    ERRORS_OF(cell);
    ABX_TRY(check(cell, err));
    pthread_mutex_lock(&cell->lock);
    int fd = cell->poller.fd >= 0 || abx_poller_open(&cell->poller) == 0
                 ? cell->poller.fd
                 : abx_fail_errno(err, "cell", "make the cell's descriptor");
    return unlock(cell, err) ?: fd;
}

/* Returns whether there is an event, and if not, what to wait for. */
static int take_turn(sandbox_cell *cell, bool advance, struct pollfd watched[ABX_CELL_WATCHES],
                     int64_t *due, sandbox_error *err)
{
    pthread_mutex_lock(&cell->lock);
    cell->event = (sandbox_event){.data = ""};
    if (advance)
        abx_cell_advance(cell);
    *due = abx_cell_wants(cell, watched);
    bool over = cell->phase == ABX_OVER;
    ABX_TRY(unlock(cell, err));
    if (cell->error.kind != 0)
        return abx_relay_error(err, &cell->error);
    if (over && !cell->event.kind) {
        ABX_TRY(abx_job_result(cell->account, &cell->event.result, err));
        cell->event.kind = SANDBOX_EVENT_END;
    }
    return cell->event.kind != 0;
}

int sandbox_cell_next(sandbox_cell *cell, double wait, const sandbox_event **event,
                      sandbox_error *err)
{
    ERRORS_OF(cell);
    struct pollfd watched[ABX_CELL_WATCHES];
    int64_t deadline = abx_after(abx_from_seconds(wait));
    int64_t due = 0;
    if (!event)
        return abx_refuse(err, "cell", "the place for the event is NULL");
    *event = NULL;
    ABX_TRY(check(cell, err));
    for (bool advance = !(wait > 0);; advance = true) { /* one who can wait does so first */
        int ready = take_turn(cell, advance, watched, &due, err);
        ABX_TRY(ready);
        if (ready)
            break;
        if (advance && abx_now() >= deadline)
            return abx_fail(err, SANDBOX_ERR_AGAIN, EAGAIN, "wait", "the cell is still running");
        due = ABX_MIN(ABX_MIN(due, deadline), abx_after(LONGEST_SLEEP));
        if (abx_poll(watched, ABX_CELL_WATCHES, due) < 0)
            return abx_fail_errno(err, "wait", "wait for the cell");
    }
    *event = &cell->event;
    return 0;
}

int sandbox_cell_answer(sandbox_cell *cell, const char *json, const char *failure,
                        sandbox_error *err)
{
    ERRORS_OF(cell);
    const char *text = json ?: failure;
    ABX_TRY(check(cell, err));
    ABX_TRY(text ? check_length("answer", text, err)
                 : abx_refuse(err, "answer", "give the JSON or a failure"));
    pthread_mutex_lock(&cell->lock);
    struct abx_interpreter *interpreter = &cell->box->interpreter;
    bool owed = cell->owes_answer && !cell->unannounced && cell->phase == ABX_RUNNING;
    bool posted =
        owed && abx_post_frame(interpreter, json ? ABX_FRAME_ANSWER : ABX_FRAME_FAILURE, &text, 1);
    if (posted) {
        cell->owes_answer = false;
        abx_send_frames(interpreter);
    }
    ABX_TRY(unlock(cell, err));
    return posted || !owed ? 0 : abx_no_memory(err);
}

int sandbox_cell_cancel(sandbox_cell *cell, sandbox_error *err)
{
    ERRORS_OF(cell);
    ABX_TRY(check(cell, err));
    pthread_mutex_lock(&cell->lock);
    if (cell->phase <= ABX_RUNNING && !cell->verdict && !cell->killed)
        cell->verdict = SANDBOX_REASON_CANCELLED;
    return unlock(cell, err);
}

void sandbox_cell_free(sandbox_cell *cell)
{
    if (!cell)
        return;
    if (cell->box->owner == getpid())
        abx_cell_withdraw(cell);
    abx_poller_close(&cell->poller);
    sandbox_job_free(cell->account);
    abx_buffer_free(&cell->tools);
    abx_sandbox_release(cell->box);
    free(cell->source);
    free(cell->call);
    free(cell->chunk);
    free(cell);
}

int sandbox_run_code(sandbox *box, const char *source, const sandbox_code_options *code,
                     sandbox_result **result, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    sandbox_cell *cell = NULL;
    const sandbox_event *end = NULL;
    if (!result)
        return abx_refuse(err, "code", "the place for the result is NULL");
    *result = NULL;
    ABX_TRY(start(box, source, code, true, &cell, err));
    int status = sandbox_cell_next(cell, SANDBOX_FOREVER, &end, err);
    *result = end ? end->result : NULL;
    sandbox_cell_free(cell);
    return status;
}
