/* agentbox run-code */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LONGEST_SOURCE = 16 << 20
};

static const char *read_source(const char *path)
{
    static char *source;
    size_t used = 0;
    bool standard = !path || strcmp(path, "-") == 0;
    const char *name = standard ? "stdin" : path;
    int file = standard ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    source = allocate(LONGEST_SOURCE + 2, 1);
    for (ssize_t length = 1; length != 0 && used <= LONGEST_SOURCE;) {
        length = file < 0 ? -1 : read(file, source + used, LONGEST_SOURCE + 1 - used);
        if (length < 0 && errno == EAGAIN)
            poll(&(struct pollfd){file, POLLIN, 0}, 1, -1);
        else if (length < 0)
            fail_errno("source", "read %s", name);
        else
            used += (size_t)length;
    }
    if (!standard)
        close(file);
    if (strlen(source) < used)
        fail("%s has a NUL byte, so it isn't Python in UTF-8; if it is UTF-16, save it anew", name);
    if (used > LONGEST_SOURCE)
        fail("%s has more than the 16 MiB that a cell takes", name);
    size_t mark = strlen(BYTE_ORDER_MARK);
    return source + (strncmp(source, BYTE_ORDER_MARK, mark) == 0 ? mark : 0);
}

static void await_end(struct session *session)
{
    sandbox_error err;
    const sandbox_event *event = NULL;
    int fd = sandbox_cell_fd(session->cell, &err);
    int status = fd;
    while (fd >= 0 &&
           (status = sandbox_cell_next(session->cell, 0, &event, &err)) == SANDBOX_ERR_AGAIN)
        await(session, fd, -1);
    if (status < 0)
        fail_with(&err);
    session->result = event->result; /* with no tools and no streaming, END is the only event */
}

static void show_line(int stream, const char *text, size_t length)
{
    show_output(stream, text, length);
    if (length == 0 || text[length - 1] != '\n')
        show_output(stream, "\n", 1);
}

static void show_cell(const sandbox_result *result)
{
    bool open_line = result->out.length > 0 && result->out.data[result->out.length - 1] != '\n';
    show_output(STDOUT_FILENO, result->out.data, result->out.length);
    show_output(STDERR_FILENO, result->err.data, result->err.length);
    for (size_t i = 0; result->results && result->results[i]; i++) {
        for (const sandbox_format *const *format = result->results[i]->formats; *format; format++) {
            if (strcmp((*format)->type, "text/plain") != 0)
                continue;
            show_output(STDOUT_FILENO, "\n", open_line);
            show_line(STDOUT_FILENO, (*format)->data, (*format)->length);
            open_line = false;
        }
    }
    if (result->raised)
        show_line(STDERR_FILENO, result->raised->traceback, strlen(result->raised->traceback));
}

/* The output is shown afterwards: a slow reader would otherwise hold up the cell's timeout. */
int run_code(const struct order *order)
{
    static struct session session;
    sandbox_error err;
    plan_session(&session, order);
    sandbox_code_options code = {sizeof code, .timeout = read_timeout(order)};
    const char *source = read_source(order->operands[0]);
    start_sandbox(&session);
    if (sandbox_cell_start(session.box, source, &code, &session.cell, &err) < 0)
        fail_with(&err);
    await_end(&session);
    end_sandbox(&session);
    sigprocmask(SIG_UNBLOCK, &session.caught, NULL); /* a reader may never read */
    show_cell(session.result);
    return conclude(&session);
}
