/* What a sandbox tells of itself, and the questions put to its keeper. */
#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "host/forks.h"
#include "host/sandbox.h"

int sandbox_get_info(sandbox *box, sandbox_info *info, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_TRY(abx_sandbox_check(box, err));
    sandbox_info ours = {
        .layers = box->answer.layers,
        .landlock_abi = box->answer.landlock_abi,
        .cgroup_version = box->answer.cgroup_version,
        .workspace = abx_workspace_of(box),
        .isolation = box->answer.isolation,
        .id = box->tag.id,
        .exec_timeout = box->usual.exec_timeout,
        .spawn_timeout = box->usual.spawn_timeout,
        .cpu_time = box->usual.cpu_time,
        .max_output = box->usual.max_output,
    };
    return abx_write_sized(info, &ours, sizeof ours, "sandbox_info", err);
}

static int send_question(sandbox *box, const struct abx_question *question, int *ours,
                         sandbox_error *err)
{
    ABX_HOLD_FORKS;
    ABX_AUTO_FDS theirs = {.count = 1, .fd = {-1}};
    struct abx_note request = {question->type};
    if (abx_socket_pair(SOCK_SEQPACKET, ours, &theirs.fd[0]) < 0)
        return abx_fail_errno(err, question->step, "make a socket");
    return abx_sandbox_send(box, &request, sizeof request, &theirs, err);
}

int abx_sandbox_ask(sandbox *box, const struct abx_question *question, sandbox_error *err)
{
    ABX_AUTO_FD ours = -1;
    ABX_TRY(abx_sandbox_sent(box, send_question(box, question, &ours, err), err));
    if (abx_expect(ours, question->answer_type, question->answer, question->size, question->brought,
                   0) == 0)
        return 0;
    if (box->stopping || abx_poll_one(box->control, POLLIN, abx_after(ABX_SECOND)) > 0)
        return abx_sandbox_sent(box, SANDBOX_ERR_LOST, err);
    return abx_fail(err, SANDBOX_ERR_CAPACITY, EMFILE, question->step,
                    "the sandbox's keeper is out of descriptors or memory");
}

int sandbox_get_usage(sandbox *box, sandbox_usage *usage, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    struct abx_usage answer;
    ABX_TRY(abx_sandbox_check(box, err));
    ABX_TRY(abx_sandbox_ask(
        box, &(struct abx_question){ABX_MEASURE, ABX_USAGE, "usage", &answer, sizeof answer}, err));
    return abx_write_sized(usage, &answer.usage, sizeof answer.usage, "sandbox_usage", err);
}
