/* agentbox run */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"

enum {
    USUAL_TIMEOUT = 30,
    PARTING_MILLISECONDS = 500 /* for output that is still on its way after an interruption */
};

static bool is_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground >= 0 && foreground != getpgrp();
}

static double choose_timeout(const struct session *session, bool interactive)
{
    const double timeouts[] = {read_timeout(session->order), session->options.spawn_timeout,
                               session->options.exec_timeout};
    for (size_t i = 0; i < COUNT_OF(timeouts); i++)
        if (timeouts[i] > 0)
            return timeouts[i];
    return interactive ? SANDBOX_FOREVER : USUAL_TIMEOUT;
}

static bool wants_terminal(const struct order *order, bool interactive)
{
    const char *choice = value_of(order, "terminal") ?: "auto";
    if (strcasecmp(choice, "auto") == 0)
        return interactive && isatty(STDERR_FILENO);
    if (read_switch(choice) < 0)
        fail("--terminal: '%s' is not yes, no or auto", choice);
    return read_switch(choice);
}

static sandbox_command choose_command(const struct session *session)
{
    bool background = is_in_background();
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !background;
    sandbox_command command = {sizeof command, .timeout = choose_timeout(session, interactive),
                               .max_output = session->options.max_output,
                               .terminal = wants_terminal(session->order, interactive)};
    if (background) /* a read of the terminal would stop this process */
        command.stdin_mode = SANDBOX_IO_DISCARD;
    if (command.terminal)
        terminal_size(&command.rows, &command.columns);

    /* Streams bound for one place keep their order, unless each has to be counted by itself. */
    bool counted = value_of(session->order, "result") || command.max_output;
    bool merged = command.terminal || (!counted && is_same_file(STDOUT_FILENO, STDERR_FILENO));
    command.stderr_mode = merged ? SANDBOX_IO_MERGE : SANDBOX_IO_STREAM;
    return command;
}

static void await_result(struct session *session)
{
    sandbox_error err;
    int fd = sandbox_job_fd(session->job, &err);
    int status = fd < 0 ? fd : SANDBOX_ERR_AGAIN;
    while (status == SANDBOX_ERR_AGAIN)
        if (await(session, fd, -1))
            status = sandbox_job_wait(session->job, 0, &session->result, &err);
    if (status < 0)
        fail_with(&err);
}

static void await_output(struct session *session, int endings, int streams)
{
    while (streams > 0) {
        char byte = 0;
        bool hurried = session->interruption != 0;
        if (await(session, endings, hurried ? PARTING_MILLISECONDS : -1))
            streams -= read(endings, &byte, 1) == 1;
        else if (hurried)
            return;
    }
}

int run(const struct order *order)
{
    static struct session session;
    sandbox_error err;
    plan_session(&session, order);
    sandbox_command command = choose_command(&session);
    start_sandbox(&session);
    if (sandbox_spawn(session.box, order->operands, &command, &session.job, &err) < 0)
        fail_with(&err);
    if (command.terminal && !is_in_background())
        enter_raw_mode();

    int endings = start_streams(session.job, &command);
    await_result(&session);
    collect_remaining_output();
    end_sandbox(&session);
    await_output(&session, endings, command.stderr_mode == SANDBOX_IO_MERGE ? 1 : 2);
    recall_output(session.result);
    return conclude(&session);
}
