/* Having a clerk write down the changes of the cow mounts. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/kernel.h"
#include "clerk/clerk.h"
#include "keeper/optional/calls.h"
#include "wire/changes.h"

#define SLOWEST_SAVE (600 * ABX_SECOND)

/*
 * Files are stamped by a clock that may tick only every few milliseconds. This waits for its next
 * value, which no earlier change has and no later one is below.
 */
static int64_t next_file_time(void)
{
    struct stat status;
    ABX_AUTO_FD file = memfd_create("agentbox-clock", MFD_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    int64_t first = abx_from_timespec(status.st_ctim);
    while (futimens(file, NULL) == 0 && fstat(file, &status) == 0) {
        if (abx_from_timespec(status.st_ctim) != first)
            return abx_from_timespec(status.st_ctim);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return -1;
}

int abx_stamp_start(struct abx_keeper *keeper, sandbox_error *err)
{
    if ((keeper->since = next_file_time()) < 0)
        return abx_fail_errno(err, "cow", "read the clock that stamps files");
    return 0;
}

/* A clerk that is stuck on one of the host's filesystems mustn't hold the keeper up. */
void abx_dismiss_clerk(struct abx_keeper *keeper)
{
    if (keeper->clerk <= 0)
        return;
    kill(keeper->clerk, SIGKILL);
    ABX_AUTO_FD process = abx_pidfd_open(keeper->clerk);
    abx_poll_one(process, POLLIN, abx_after(20 * ABX_MILLISECOND));
    waitpid(keeper->clerk, NULL, WNOHANG);
    keeper->clerk = 0;
}

/* The host asks for one capture at a time, so the last clerk has done its work. */
static int call_clerk(struct abx_keeper *keeper, int file, int answer)
{
    const struct abx_guest *guest = &keeper->guest;
    const struct abx_assignment assignment = {guest->policy, &guest->cow_layers, keeper->since,
                                              file, answer};
    abx_dismiss_clerk(keeper);
    keeper->clerk = fork();
    if (keeper->clerk == 0) {
        abx_clerk_main(&assignment);
        _exit(0);
    }
    return keeper->clerk;
}

void abx_send_changes(struct abx_keeper *keeper, int host)
{
    struct abx_capture_done done = {ABX_CAPTURE};
    if (call_clerk(keeper, -1, host) >= 0)
        return;
    abx_describe_errno(&done.error, 0, "changes", "start the process that reads the changes");
    abx_send(host, &done, sizeof done, NULL, MSG_DONTWAIT);
}

static int write_draft(struct abx_keeper *keeper, const char *folder, sandbox_error *err)
{
    struct abx_capture_done done;
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FD theirs = -1;
    ABX_AUTO_FD file =
        openat(keeper->changes, ABX_CHANGES_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || abx_socket_pair(SOCK_SEQPACKET, &ours, &theirs) < 0 ||
        call_clerk(keeper, file, theirs) < 0)
        return abx_fail_errno(err, "changes", "save the changes in %s", folder);
    abx_close(&theirs);
    abx_poll_one(ours, POLLIN, abx_after(SLOWEST_SAVE));
    if (abx_expect(ours, ABX_CAPTURE, &done, sizeof done, NULL, MSG_DONTWAIT) < 0)
        return abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "changes",
                        "the process that was saving the changes in %s was killed, or is stuck",
                        folder);
    if (done.written &&
        renameat(keeper->changes, ABX_CHANGES_DRAFT, keeper->changes, ABX_CHANGES_FILE) < 0)
        return abx_fail_errno(err, "changes", "save the changes in %s", folder);
    return done.error.kind == 0 ? 0 : abx_relay_error(err, &done.error);
}

int abx_save_changes(struct abx_keeper *keeper, sandbox_error *err)
{
    const struct abx_policy *policy = keeper->guest.policy;
    int status = write_draft(keeper, policy->text + policy->changes, err);
    if (status < 0)
        unlinkat(keeper->changes, ABX_CHANGES_DRAFT, 0);
    return status;
}
