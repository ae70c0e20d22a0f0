/* The host and its helpers against each of fake_init.c's behaviours. */
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "rig.h"
#include "support.h"

SUITE(takeover);

static void take_over(const char *how)
{
    cr_assert(setenv(RIG_VARIABLE, text("init:%s", how), 1) == 0 &&
              prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
}

static long kibibytes_of(pid_t pid)
{
    const char *line = strstr(read_host(text("/proc/%d/status", pid)), "VmHWM:");
    cr_assert(line, "process %d is gone", pid);
    return strtol(line + strlen("VmHWM:"), NULL, 10);
}

/* As its subreaper, this process has the spawner for its only child. */
static pid_t child_of(pid_t parent)
{
    return (pid_t)strtol(read_host(text("/proc/%d/task/%d/children", parent, parent)), NULL, 10);
}

static long descriptors_of(pid_t pid)
{
    return strtol(on_host(text("ls /proc/%d/fd | wc -l", pid)), NULL, 10);
}

static void expect_sense(int status, const sandbox_result *result)
{
    cr_assert(status == 0 || status == SANDBOX_ERR_LOST || status == SANDBOX_ERR_FILE, "%s",
              err.message);
    if (!result)
        return;
    cr_assert(sandbox_reason_name(result->reason) && result->exit_code >= 0 &&
              result->exit_code <= 255);
    cr_assert(result->cpu_time >= 0 && result->cpu_time <= result->wall_time * 2 + 1);
    cr_assert_leq(result->out.length, MIB);
}

/* `ending` is how a command must end: a reason, or an error's kind. */
static void use(sandbox *box, const char *how, int ending)
{
    sandbox_result *result = NULL;
    sandbox_reply *reply = NULL;
    int status = sandbox_exec(box, ARGV("true"), COMMAND(.timeout = 0.3), &result, &err);
    expect_sense(status, result);
    int seen = status ?: (int)result->reason;
    cr_assert_eq(seen, ending, "%d: %s", seen, status ? err.message : result->message);
    sandbox_result_free(result);

    status = sandbox_call(
        box, REQUEST(.action = SANDBOX_ACTION_LIST, .path = ".", .timeout = 0.3, .max_size = MIB),
        &reply, &err);
    expect_sense(status, NULL);
    cr_assert(!reply || reply->count == 0);
    sandbox_reply_free(reply);
    if (strcmp(how, "wrong_socket") == 0)
        cr_assert_lt(sandbox_connect(box, 80, &err), 0);
}

/* The fake's stalls last 100 seconds, so a call that waits for one ends the test by its alarm. */
static void withstand(const char *how, int ending)
{
    take_over(how);
    alarm((unsigned)patience() + 8);
    sandbox *box = new_box(OPTIONS(.max_output = MIB), NULL);
    pid_t spawner = child_of(getpid());
    pid_t keeper = child_of(spawner);
    long memory[] = {kibibytes_of(getpid()), kibibytes_of(spawner), kibibytes_of(keeper)};
    size_t descriptors = count_descriptors();
    use(box, how, ending);
    cr_assert_eq(count_descriptors(), descriptors);
    cr_assert_lt(descriptors_of(keeper), 64);
#ifndef ABX_SANITIZED                    /* whose allocator holds back what is freed */
    if (sandbox_wait(box, 0, NULL) == 0) /* or else the keeper may be gone */
        cr_assert_lt(kibibytes_of(keeper), memory[2] + 4096);
#endif
    OK(destroy(box));
    alarm(0);
    cr_assert(kibibytes_of(getpid()) < memory[0] + 16384 &&
              kibibytes_of(spawner) < memory[1] + 1024);
}

#define WITHSTAND(how, ending)                                                                     \
    Test(takeover, how)                                                                            \
    {                                                                                              \
        withstand(#how, ending);                                                                   \
    }

WITHSTAND(stalled_init, SANDBOX_REASON_TIMEOUT)
WITHSTAND(silent_runner, SANDBOX_ERR_LOST)
WITHSTAND(false_pid, SANDBOX_ERR_LOST)
WITHSTAND(wild_figures, SANDBOX_REASON_EXEC_FAILED)
WITHSTAND(bad_listing, SANDBOX_REASON_EXITED)
WITHSTAND(oversized_report, SANDBOX_ERR_LOST)
WITHSTAND(report_flood, SANDBOX_REASON_EXITED)
WITHSTAND(channel_flood, SANDBOX_REASON_TIMEOUT)
WITHSTAND(endless_output, SANDBOX_REASON_EXITED)
WITHSTAND(stray_descriptors, SANDBOX_ERR_LOST)
WITHSTAND(wrong_socket, SANDBOX_ERR_LOST)
WITHSTAND(stuck_pipe, SANDBOX_REASON_TIMEOUT)
WITHSTAND(kept_stuck_pipe, SANDBOX_REASON_TIMEOUT)
WITHSTAND(lingering_socket, SANDBOX_ERR_LOST)
WITHSTAND(descriptors_in_output, SANDBOX_REASON_EXITED)

Test(takeover, it_does_not_outlive_its_lifetime)
{
    take_over("stuck_pipe");
    sandbox *box = new_box(OPTIONS(.lifetime = 1), NULL);
    cr_assert_eq(poll(&(struct pollfd){sandbox_fd(box), POLLIN, 0}, 1, (int)patience() * 1000), 1);
    cr_assert_lt(sandbox_wait(box, 0, &err), 0);
    OK(destroy(box)); /* which confirms that no process is left */
}

Test(takeover, a_garbled_error_is_made_plain)
{
    sandbox *box = NULL;
    take_over("garbled_error");
    FAILS(try_box(NULL, NULL, &box), SANDBOX_ERR_LOST, "\\x1b");
    cr_assert_null(strchr(err.message, 0x1b));
}

Test(takeover, false_windows_are_refused)
{
    sandbox *box = NULL;
    take_over("false_windows");
    FAILS(try_box(NULL, NULL, &box), SANDBOX_ERR_UNAVAILABLE, "init");
}

Test(takeover, one_that_is_never_ready_can_be_stopped)
{
    sandbox *box = NULL;
    take_over("never_ready");
    OK(sandbox_begin(NULL, &box, &err));
    FAILS(sandbox_wait(box, 0.2, &err), SANDBOX_ERR_AGAIN, "at work");
    OK(sandbox_stop(box, &err));
    OK(sandbox_wait(box, patience(), &err));
    OK(sandbox_destroy(box, &err));
}
