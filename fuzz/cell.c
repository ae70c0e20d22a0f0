/* The host's side of a cell, with the input as all that the interpreter answers. No sandbox is
 * made. */
#include "host/sandbox.h"
#include "target.h"

/* The far ends of the interpreter's job, in the order of struct abx_job. */
enum {
    STATUS,
    STRINGS,
    FIRST_STREAM
};

/* Plays the keeper, which is honest: it answers a cell's end, and kills when it is told to. */
static void play_keeper(struct abx_fds *ends)
{
    struct abx_order order;
    while (ends->count > 0 &&
           abx_expect(ends->fd[STATUS], ABX_ORDER, &order, sizeof order, NULL, MSG_DONTWAIT) == 0) {
        struct abx_outcome outcome = {order.kind == ABX_KILL ? ABX_OUTCOME : ABX_TALLY,
                                      order.reason};
        if (order.kind == ABX_KILL || order.kind == ABX_CELL_END)
            MUST(abx_send(ends->fd[STATUS], &outcome, sizeof outcome, NULL, 0) == 0);
        if (order.kind == ABX_KILL)
            abx_fds_close(ends);
    }
}

static void check_result(const sandbox_result *result, uint64_t room)
{
    char summary[400];
    uint64_t used = 0;
    size_t count = 0;
    MUST(is_clean(result->message, ""));
    MUST(!result->ok || (!result->raised && !result->state_lost));
    for (; result->results[count]; count++) {
        for (const sandbox_format *const *each = result->results[count]->formats; *each; each++) {
            MUST((*each)->type[0] && is_clean((*each)->type, "") &&
                 !(*each)->data[(*each)->length]);
            used += (*each)->length;
        }
    }
    MUST(used <= room && count <= 256);
    MUST(!result->raised || strlen(result->raised->name) + strlen(result->raised->value) <= 65536);
    MUST(sandbox_summary(result, summary, sizeof summary) == strlen(summary) &&
         is_clean(summary, "\n\t"));
}

/* Returns whether the cell is over. */
static bool take_events(sandbox_cell *cell, struct abx_fds *ends, uint64_t room)
{
    const sandbox_event *event = NULL;
    sandbox_error err;
    for (int idle = 0; idle < 3;) {
        play_keeper(ends);
        int status = sandbox_cell_next(cell, 0, &event, &err);
        MUST(status == 0 || status == SANDBOX_ERR_AGAIN);
        idle += status < 0;
        if (status == 0 && event->kind == SANDBOX_EVENT_END) {
            check_result(event->result, room);
            sandbox_result_free(event->result);
            return true;
        }
        if (status == 0) {
            MUST(event->kind == SANDBOX_EVENT_CALL && strlen(event->data) == event->length);
            MUST(strcmp(event->tool, "add") == 0 || strcmp(event->tool, "f") == 0);
            MUST(sandbox_cell_answer(cell, "1", NULL, &err) == 0);
        }
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, ABX_MIN(size, 4096)};
    const sandbox_code_options code = {sizeof code, SANDBOX_FOREVER, SANDBOX_FOREVER,
                                       1U + take_byte(&input), (const char *[]){"add", "f", NULL}};
    size_t piece = 1U + take_byte(&input);
    int before = count_descriptors();
    int keeper = -1;
    struct abx_job asked;
    struct abx_fds ends = {0};
    sandbox_cell *cell = NULL;
    sandbox *box = abx_sandbox_new();
    MUST(box && abx_socket_pair(SOCK_SEQPACKET, &box->control, &keeper) == 0);
    MUST(abx_buffer_add(&box->outlook.modules, "\0\0\0", 4));
    box->answered = true;
    MUST(sandbox_cell_start(box, "1", &code, &cell, NULL) == 0);
    MUST(abx_expect(keeper, ABX_JOB, &asked, sizeof asked, &ends, MSG_DONTWAIT) == 0);

    for (size_t at = 0; at < input.size; at += piece) {
        send(ends.fd[FIRST_STREAM + ABX_ANSWERS], input.data + at, ABX_MIN(piece, input.size - at),
             MSG_DONTWAIT | MSG_NOSIGNAL);
        if (take_events(cell, &ends, code.max_output) || ends.count == 0)
            break;
    }
    sandbox_cell_free(cell);
    abx_sandbox_release(box);
    abx_fds_close(&ends);
    close(keeper);
    MUST(count_descriptors() == before);
    return 0;
}
