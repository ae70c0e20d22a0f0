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

static void use(sandbox *box)
{
    sandbox_result *result = NULL;
    sandbox_reply *reply = NULL;
    int status = sandbox_exec(box, ARGV("true"), COMMAND(.timeout = 0.3), &result, &err);
    expect_sense(status, result);
    sandbox_result_free(result);

    status = sandbox_call(
        box, REQUEST(.action = SANDBOX_LIST, .path = ".", .timeout = 0.3, .max_size = MIB), &reply,
        &err);
    expect_sense(status, NULL);
    cr_assert(!reply || reply->count == 0);
    sandbox_reply_free(reply);
    if (strstr(getenv(RIG_VARIABLE), "wrong_socket"))
        cr_assert_lt(sandbox_connect(box, 80, &err), 0);
}

/* The fake's stalls last 100 seconds, so a call that waits for one ends the test by its alarm. */
static void withstand(const char *how)
{
    take_over(how);
    alarm((unsigned)patience() + 8);
    sandbox *box = new_box(OPTIONS(.max_output = MIB), NULL);
    pid_t spawner = child_of(getpid());
    pid_t keeper = child_of(spawner);
    long memory[] = {kibibytes_of(getpid()), kibibytes_of(spawner)};
    size_t descriptors = count_descriptors();
    use(box);
    cr_assert_eq(count_descriptors(), descriptors);
    cr_assert_lt(descriptors_of(keeper), 64);
    OK(destroy(box));
    alarm(0);
    cr_assert(kibibytes_of(getpid()) < memory[0] + 16384 &&
              kibibytes_of(spawner) < memory[1] + 1024);
}

#define WITHSTAND(how)                                                                             \
    Test(takeover, how)                                                                            \
    {                                                                                              \
        withstand(#how);                                                                           \
    }

WITHSTAND(stalled_init)
WITHSTAND(silent_runner)
WITHSTAND(false_pid)
WITHSTAND(wild_figures)
WITHSTAND(bad_listing)
WITHSTAND(oversized_report)
WITHSTAND(report_flood)
WITHSTAND(channel_flood)
WITHSTAND(endless_output)
WITHSTAND(stray_descriptors)
WITHSTAND(wrong_socket)
WITHSTAND(stuck_pipe)
WITHSTAND(lingering_socket)
WITHSTAND(descriptors_in_output)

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
