/* One run, from making the sandbox to the exit status. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

enum {
    USUAL_TIMEOUT = 30,
    PARTING_MILLISECONDS = 500 /* for output that is still on its way after an interruption */
};

struct session {
    sandbox *box;
    sandbox_job *job;
    sandbox_result *result;
    int signals;
    int interruption; /* the signal that ended the run, or 0 */
};

static bool is_same_file(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void choose_streams(struct arguments *arguments)
{
    sandbox_command *command = &arguments->command;
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    bool background = foreground >= 0 && foreground != getpgrp();
    bool interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !background;
    if (command->timeout == 0) /* a policy file can set it */
        command->timeout = arguments->options.spawn_timeout > 0 ? arguments->options.spawn_timeout
                                                                : arguments->options.exec_timeout;
    if (!interactive && command->timeout == 0)
        command->timeout = USUAL_TIMEOUT;
    if (background) /* a read of the terminal would stop this process */
        command->stdin_mode = SANDBOX_IO_DISCARD;
    command->terminal = interactive && isatty(STDERR_FILENO);
    if (command->terminal)
        terminal_size(&command->rows, &command->columns);

    /* Streams bound for one place keep their order, unless each has to be counted by itself. */
    bool counted = arguments->result_path || command->max_output;
    bool merged = command->terminal || (!counted && is_same_file(STDOUT_FILENO, STDERR_FILENO));
    command->stderr_mode = merged ? SANDBOX_IO_MERGE : SANDBOX_IO_STREAM;
}

/* A signal that the caller has set to be ignored, as nohup does, stays so. */
static int catch_signals(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        struct sigaction action;
        if (sigaction(caught[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, caught[i]);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    int fd = sigprocmask(SIG_BLOCK, &set, NULL) < 0 ? -1 : signalfd(-1, &set, SFD_CLOEXEC);
    if (fd < 0)
        fail("catch signals: %s", strerror(errno));
    return fd;
}

static void handle_signal(struct session *session)
{
    struct signalfd_siginfo caught;
    uint32_t rows = 0;
    uint32_t columns = 0;
    if (read(session->signals, &caught, sizeof caught) != sizeof caught)
        return;
    if (caught.ssi_signo != SIGWINCH) {
        session->interruption = (int)caught.ssi_signo;
        sandbox_job_cancel(session->job, NULL);
    } else if (terminal_size(&rows, &columns)) {
        sandbox_job_resize(session->job, rows, columns, NULL);
    }
}

/* Returns whether `fd` turned readable. */
static bool await(struct session *session, int fd, int milliseconds)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {session->signals, POLLIN, 0}};
    if (poll(watched, 2, milliseconds) > 0 && watched[1].revents)
        handle_signal(session);
    return watched[0].revents != 0;
}

static bool end_sandbox(struct session *session, sandbox_error *err)
{
    return sandbox_stop(session->box, err) >= 0 &&
           sandbox_wait(session->box, SANDBOX_FOREVER, err) >= 0;
}

/* `why` may be NULL, if it has been said. */
__attribute__((noreturn)) static void abandon(struct session *session, const sandbox_error *why)
{
    sandbox_error err;
    if (why)
        say_error(why);
    if (!end_sandbox(session, &err) && (!why || strcmp(why->message, err.message) != 0))
        say_error(&err);
    _exit(OWN_FAILURE);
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
        abandon(session, &err);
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

static void check_level(struct session *session, const struct arguments *arguments, uint64_t level)
{
    if (level == SANDBOX_ISOLATION_WASM && arguments->port_count > 0) {
        say("--publish can't be honoured at the wasm level: a WASI module has no sockets");
        abandon(session, NULL);
    }
    if (level != SANDBOX_ISOLATION_LANDLOCK)
        return;
    if (arguments->port_count > 0) {
        say("--publish needs the namespaces level: at the landlock level the guest has no network, "
            "not even loopback");
        abandon(session, NULL);
    }
    if (arguments->options.isolation == SANDBOX_ISOLATION_AUTO && isatty(STDERR_FILENO))
        say("running at the landlock level; agentbox doctor says why");
}

static void start(struct session *session, struct arguments *arguments, sandbox_info *info)
{
    sandbox_error err;
    if (!arguments->options.cgroup_parent)
        step_into_leaf();
    if (sandbox_create(&arguments->options, &session->box, &err) < 0)
        fail_with(&err);
    if (sandbox_get_info(session->box, info, &err) < 0)
        abandon(session, &err);
    check_level(session, arguments, info->isolation);
    for (size_t i = 0; i < arguments->port_count; i++)
        listen_on(&arguments->ports[i]);
    session->signals = catch_signals();
    if (sandbox_spawn(session->box, arguments->argv, &arguments->command, &session->job, &err) < 0)
        abandon(session, &err);
    for (size_t i = 0; i < arguments->port_count; i++)
        forward_to(&arguments->ports[i], session->box);
}

/* Dying of the signal, and not just exiting, tells a calling shell to stop its script too. */
static void die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* The handles are never freed: threads that block on the host's streams may still hold them. */
int run(struct arguments *arguments)
{
    static struct session session;
    sandbox_info info = {.size = sizeof info};
    sandbox_error err;
    int report =
        arguments->result_path ? open_report(arguments->result_path, &arguments->options) : -1;
    if (is_audit_log(STDOUT_FILENO, &arguments->options) ||
        is_audit_log(STDERR_FILENO, &arguments->options))
        fail("the guest's output would go into the audit log, and could forge records; give the "
             "log a file or a descriptor of its own");
    choose_streams(arguments);
    start(&session, arguments, &info);
    if (arguments->command.terminal)
        enter_raw_mode();

    int endings = start_streams(session.job, &arguments->command);
    await_result(&session);
    collect_remaining_output();
    bool ended = end_sandbox(&session, &err);
    await_output(&session, endings, arguments->command.stderr_mode == SANDBOX_IO_MERGE ? 1 : 2);
    leave_raw_mode();
    if (!ended)
        fail_with(&err);

    const sandbox_result *result = session.result;
    if (report >= 0)
        write_report(report, arguments->result_path, result, &info);
    if (session.interruption)
        die_of(session.interruption);
    if (result->reason > SANDBOX_REASON_SIGNALED || result->limits_hit ||
        result->refused_calls[0] || result->refused_hosts[0])
        say("%s", result->message);
    return result->exit_code;
}
