#include "session.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

void plan_session(struct session *session, const struct order *order)
{
    session->order = order;
    read_options(order, &session->options);
    check_ports(order);
    check_copies(order);
    open_report(&session->options);
    if (is_audit_log(STDOUT_FILENO, &session->options) ||
        is_audit_log(STDERR_FILENO, &session->options))
        fail("the guest's output would go into the audit log, and could forge records; give the "
             "log a file or a descriptor of its own");
}

/* A signal that the caller has set to be ignored, as nohup does, stays so. */
static void catch_signals(struct session *session)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    sigemptyset(&session->caught);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&session->caught, numbers[i]);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    if (sigprocmask(SIG_BLOCK, &session->caught, NULL) < 0 ||
        (session->signals = signalfd(-1, &session->caught, SFD_CLOEXEC)) < 0)
        fail_errno("signals", "catch signals");
}

void start_sandbox(struct session *session)
{
    sandbox_error err;
    if (!session->options.cgroup_parent)
        step_into_leaf();
    if (sandbox_create(&session->options, &session->box, &err) < 0)
        fail_with(&err);
    end_on_failure(session->box);
    session->info.size = sizeof session->info;
    if (sandbox_get_info(session->box, &session->info, &err) < 0)
        fail_with(&err);
    if (session->options.isolation == SANDBOX_ISOLATION_AUTO &&
        session->info.isolation == SANDBOX_ISOLATION_LANDLOCK && isatty(STDERR_FILENO))
        say("running at the landlock level; agentbox doctor says why");
    copy_in(session);
    catch_signals(session); /* before there are threads, which inherit the mask */
    publish_ports(session);
}

static void handle_signal(struct session *session)
{
    struct signalfd_siginfo caught;
    uint32_t rows = 0;
    uint32_t columns = 0;
    if (read(session->signals, &caught, sizeof caught) != sizeof caught)
        return;
    if (caught.ssi_signo == SIGWINCH) {
        if (session->job && terminal_size(&rows, &columns))
            sandbox_job_resize(session->job, rows, columns, NULL);
        return;
    }
    session->interruption = (int)caught.ssi_signo;
    if (session->job)
        sandbox_job_cancel(session->job, NULL);
    else
        sandbox_cell_cancel(session->cell, NULL);
}

bool await(struct session *session, int fd, int milliseconds)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {session->signals, POLLIN, 0}};
    if (poll(watched, 2, milliseconds) > 0 && watched[1].revents)
        handle_signal(session);
    return watched[0].revents != 0;
}

void end_sandbox(struct session *session)
{
    sandbox_error err;
    if (!session->interruption && value_of(session->order, "copy-out")) {
        if (!is_raw()) /* a long copy can be interrupted, unless that would spoil the terminal */
            sigprocmask(SIG_UNBLOCK, &session->caught, NULL);
        copy_out(session);
        sigprocmask(SIG_BLOCK, &session->caught, NULL);
    }
    if (sandbox_stop(session->box, &err) >= 0 &&
        sandbox_wait(session->box, SANDBOX_FOREVER, &err) >= 0)
        return;
    if (session->failure.kind)
        say_error(&session->failure);
    session->failure = err;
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

int conclude(struct session *session)
{
    const sandbox_result *result = session->result;
    claim_exit();
    end_on_failure(NULL);
    leave_raw_mode();
    if (session->failure.kind)
        fail_with(&session->failure);
    report_result(result, &session->info, session->cell != NULL);
    if (session->interruption)
        die_of(session->interruption);
    if (result->reason > SANDBOX_REASON_SIGNALED || result->limits_hit || result->state_lost ||
        result->refused_calls[0] || result->refused_hosts[0])
        say("%s", result->message);
    return result->exit_code;
}
