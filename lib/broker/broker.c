#include "broker/broker.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/kernel.h"
#include "broker/call.h"

/*
 * Landlock lets a command signal its own descendants alone. One that an earlier command left is the
 * guest's too, so the runner signals that. The runner's own signals can't leave the sandbox.
 */
static int pass_signal(const struct abx_call *call)
{
    ABX_AUTO_PROCESSES all = {0};
    int target = (int)call->notice.data.args[0];
    if (target == 0 || target == -1)
        return ABX_GO_ON;
    ABX_TRY(abx_processes_read(&call->broker->view, &all));
    for (const struct abx_process *each = all.list; each < all.list + all.count; each++) {
        bool meant = target > 0 ? each->pid == target : -each->group == target;
        if (meant && each->pid != each->branch && each->group != getpgrp() &&
            each->branch != getpid())
            return kill(target, (int)call->notice.data.args[1]);
    }
    return ABX_GO_ON;
}

static int perform(struct abx_call *call)
{
    char number[16];
    int which = call->notice.data.nr;
    /* These come here only to wait while the runner kills, so that nothing slips out of its group.
     */
    if (which == SYS_setsid || which == SYS_setpgid)
        return ABX_GO_ON;
    if (which == SYS_kill)
        return pass_signal(call);

    (void)snprintf(number, sizeof number, "%u", call->notice.pid);
    ABX_AUTO_FD thread = openat(call->broker->view.proc, number, O_PATH | O_DIRECTORY | O_CLOEXEC);
    call->thread = thread;
    if (call->broker->filter.renames) /* at the namespaces level nothing else is brokered */
        return abx_prepare_rename(call);
    ABX_TRY(thread);
    /* If the caller still waits, the number wasn't some other process's by then. */
    ABX_TRY(ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id));
    return which == SYS_bind || which == SYS_connect ? abx_attach_socket(call)
                                                     : abx_change_metadata(call);
}

/* C libraries try clone3 for every thread, and always fall back. */
static void note(struct abx_calls *refused, int number)
{
    if (number >= 0 && number < ABX_CALL_NUMBERS && number != SYS_clone3)
        refused->bits[number / 8] |= (uint8_t)(1 << number % 8);
}

void abx_broker_serve(const struct abx_broker *broker, int listener, struct abx_calls *refused)
{
    bool denied = false;
    struct abx_call call = {.broker = broker, .listener = listener, .denied = &denied};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call.notice) < 0)
        return;
    int refusal = abx_refusal_of(&broker->filter, &call.notice.data);
    int status = refusal ? abx_deny(&call, refusal) : perform(&call);
    struct seccomp_notif_resp answer = {
        .id = call.notice.id,
        .error = status < 0 ? -errno : 0,
        .flags = status == ABX_GO_ON ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0,
    };
    if (broker->filter.explain && denied)
        note(refused, call.notice.data.nr);
    /* The caller waits until it is answered or killed. */
    while (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0 && abx_is_shortage(errno))
        continue;
}
