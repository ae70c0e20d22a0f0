#include "host/sandbox.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "changes/journal.h"
#include "host/cells/interpreter.h"
#include "host/forks.h"
#include "host/link.h"
#include "host/post.h"
#include "image/root.h"
#include "policy/optional/furnishings.h"
#include "policy/optional/holds.h"
#include "policy/optional/levels.h"
#include "policy/options.h"
#include "policy/policy.h"

int abx_check_owner(pid_t owner, const char *what, sandbox_error *err)
{
    if (owner != getpid())
        return abx_fail(err, SANDBOX_ERR_LOST, ECHILD, what,
                        "this %s belongs to process %d; a forked child must make its own", what,
                        (int)owner);
    return 0;
}

static int check_handle(const sandbox *box, sandbox_error *err)
{
    return box ? abx_check_owner(box->owner, "sandbox", err)
               : abx_refuse(err, "sandbox", "the sandbox is NULL");
}

static int keeper_died(sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "keeper",
                    "the process that kept this sandbox was killed, and the sandbox with it");
}

sandbox *abx_sandbox_new(void)
{
    sandbox *box = malloc(sizeof *box);
    if (box)
        *box = (sandbox){
            .owner = getpid(),
            .holders = 1,
            .control = -1,
            .answer_lock = PTHREAD_MUTEX_INITIALIZER,
            .brought = {-1, -1, -1, -1, -1},
            .interpreter.lock = PTHREAD_MUTEX_INITIALIZER,
        };
    return box;
}

void abx_sandbox_release(sandbox *box)
{
    if (--box->holders > 0)
        return;
    abx_close(&box->control);
    for (size_t i = 0; i < ABX_COUNT(box->brought); i++)
        abx_close(&box->brought[i]);
    if (box->interpreter.job || box->interpreter.outbox.data || box->interpreter.inbox.data)
        abx_drop_interpreter(&box->interpreter);
    abx_outlook_free(&box->outlook);
    if (box->journal)
        abx_journal_drop(box->journal);
    free(box);
}

static int send_policy(sandbox *box, const struct abx_policy *policy, const struct abx_fds *sources,
                       sandbox_error *err)
{
    ABX_HOLD_FORKS;
    ABX_AUTO_FD keeper_end = -1;
    if (abx_socket_pair(SOCK_SEQPACKET, &box->control, &keeper_end) < 0 ||
        abx_post(box->control, policy, abx_policy_length(policy), sources) < 0)
        return abx_fail_errno(err, "create", "make the sandbox's control socket");
    return abx_request_keeper(keeper_end, policy, sources, err);
}

static int start(sandbox *box, const sandbox_options *options, const sandbox_pool_options *pool,
                 sandbox_error *err)
{
    ABX_AUTO_FDS sources = {0};
    ABX_AUTO_FREE struct abx_policy *policy = malloc(sizeof *policy);
    if (!policy)
        return abx_no_memory(err);
    if (options->isolation != SANDBOX_ISOLATION_NAMESPACES)
        ABX_TRY(abx_check_level_options(options, err));
    ABX_TRY(options->image ? abx_make_image_policy(policy, &sources, &box->outlook, options, pool,
                                                   &box->tag, err)
                           : abx_make_policy(policy, &sources, &box->outlook, options, pool, NULL,
                                             &box->tag, err));
    if (pool)
        ABX_TRY(abx_add_interpreter_commands(box, &sources, err));
    box->usual.exec_timeout = options->exec_timeout;
    box->usual.spawn_timeout = options->spawn_timeout;
    box->usual.cpu_time = options->cpu_time;
    box->usual.max_output = options->max_output;
    box->has_lasting_effects = box->audited = policy->audited;
    for (size_t i = 0; i < policy->mount_count; i++)
        box->has_lasting_effects |= policy->mounts[i].writable;
    box->watched =
        policy->audited || policy->tenant || policy->listener_count > 0 || policy->traced;
    box->limits = policy->limits;
    box->has_cow = policy->cow_count > 0;
    return send_policy(box, policy, &sources, err);
}

int abx_sandbox_begin(const sandbox_options *options, const sandbox_pool_options *pool,
                      sandbox **box, sandbox_error *err)
{
    sandbox_options settled;
    struct abx_tag tag = {0};
    if (!box)
        return abx_refuse(err, "create", "the place for the new sandbox is NULL");
    *box = NULL;
    ABX_TAG_ERRORS(&tag);
    ABX_TRY(abx_read_sized(&settled, sizeof settled, options, "sandbox_options", err));
    ABX_TRY(abx_make_tag(&tag, &settled, err));
    ABX_TRY(abx_read_options(&settled, options, err));

    sandbox *made = abx_sandbox_new();
    if (!made)
        return abx_no_memory(err);
    made->tag = tag;
    int status = start(made, &settled, pool, err);
    if (status < 0)
        abx_sandbox_release(made);
    else
        *box = made;
    return status;
}

int sandbox_begin(const sandbox_options *options, sandbox **box, sandbox_error *err)
{
    return abx_sandbox_begin(options, NULL, box, err);
}

static int not_yet(sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_AGAIN, EAGAIN, "wait", "the sandbox is still at work");
}

void abx_sandbox_answer(sandbox *box, const struct abx_ready *ready, struct abx_fds *brought)
{
    box->answer = *ready;
    for (size_t i = 0; i < ABX_MIN(brought->count, ABX_COUNT(box->brought)); i++)
        box->brought[i] = abx_take_fd(&brought->fd[i]);
    if (ready->error.kind == 0 && abx_is_in_place(box))
        abx_rename_folder(&box->outlook, ready->folder);
    box->answered = true;
}

static void take_answer(sandbox *box)
{
    struct abx_ready ready = {0};
    ABX_AUTO_FDS brought = {0};
    pthread_mutex_lock(&box->answer_lock);
    if (!box->answered) {
        bool came = abx_expect(box->control, ABX_READY, &ready, sizeof ready, &brought, 0) == 0;
        if (!came && errno == EMFILE)
            abx_describe_errno(&ready.error, 0, "sandbox", "receive the sandbox's descriptors");
        else if (!came)
            keeper_died(&ready.error);
        abx_sandbox_answer(box, &ready, &brought);
    }
    pthread_mutex_unlock(&box->answer_lock);
}

/* In short waits, since another thread may take the answer from under this one's poll. */
static int await_ready(sandbox *box, int64_t deadline, sandbox_error *err)
{
    while (!box->answered) {
        int64_t pause = abx_after(20 * ABX_MILLISECOND);
        if (abx_poll_one(box->control, POLLIN, ABX_MIN(deadline, pause)) > 0)
            take_answer(box);
        else if (abx_now() >= deadline)
            return not_yet(err);
    }
    return box->answer.error.kind == 0 ? 0 : abx_relay_error(err, &box->answer.error);
}

/* The keeper's last message stays in the socket, for every thread that asks. */
static int await_gone(sandbox *box, int64_t deadline, struct abx_gone *gone, sandbox_error *err)
{
    if (abx_poll_one(box->control, POLLIN, deadline) <= 0)
        return not_yet(err);
    if (abx_expect(box->control, ABX_GONE, gone, sizeof *gone, NULL, MSG_PEEK) < 0)
        return keeper_died(err);
    return 0;
}

static int explain_absence(sandbox *box, sandbox_error *err)
{
    struct abx_gone gone;
    if (box->stopping)
        return abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "sandbox", "the sandbox has been stopped");
    ABX_TRY(await_gone(box, ABX_NEVER, &gone, err));
    return abx_relay_error(err, &gone.why);
}

int sandbox_wait(sandbox *box, double wait, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    struct abx_gone gone;
    int64_t deadline = abx_after(abx_from_seconds(wait));
    ABX_TRY(check_handle(box, err));
    if (box->stopping && box->quick_destroy)
        return 0;
    int status = await_ready(box, deadline, err);
    if (status < 0) /* one that never came to be is as gone as can be */
        return box->stopping && status != SANDBOX_ERR_AGAIN ? 0 : status;
    if (!box->stopping)
        return abx_poll_one(box->control, POLLIN, 0) > 0 ? explain_absence(box, err) : 0;
    ABX_TRY(await_gone(box, deadline, &gone, err));
    if (box->outlook.holds)
        abx_holds_drop(atomic_exchange(&box->outlook.holds, NULL));
    return gone.confirmed ? 0 : abx_relay_error(err, &gone.why);
}

int sandbox_stop(sandbox *box, sandbox_error *err)
{
    ABX_ERRORS_OF(box);
    ABX_TRY(check_handle(box, err));
    box->stopping = true;
    /* Unlike close, this reaches the keeper even if a forked child holds the socket too. */
    shutdown(box->control, SHUT_WR);
    return 0;
}

int sandbox_destroy(sandbox *box, sandbox_error *err)
{
    if (!box)
        return 0;
    int status = sandbox_stop(box, NULL) == 0 ? sandbox_wait(box, SANDBOX_FOREVER, err) : 0;
    abx_sandbox_release(box);
    return status;
}

static int create_once(const sandbox_options *options, sandbox **box, sandbox_error *err)
{
    ABX_TRY(sandbox_begin(options, box, err));
    ABX_ERRORS_OF(*box);
    int status = await_ready(*box, ABX_NEVER, err);
    if (status < 0) {
        abx_sandbox_release(*box);
        *box = NULL;
    }
    return status;
}

int sandbox_create(const sandbox_options *options, sandbox **box, sandbox_error *err)
{
    int status = create_once(options, box, err);
    /* A spawner that was just being killed took the request with it. The next gets a new one. */
    return status == SANDBOX_ERR_LOST ? create_once(options, box, err) : status;
}

int sandbox_fd(const sandbox *box)
{
    ABX_TRY(check_handle(box, NULL));
    return box->control;
}

int abx_sandbox_check(sandbox *box, sandbox_error *err)
{
    ABX_TRY(check_handle(box, err));
    return await_ready(box, ABX_NEVER, err);
}

int abx_sandbox_send(sandbox *box, const void *message, size_t length, const struct abx_fds *fds,
                     sandbox_error *err)
{
    /* An event loop that polls sandbox_fd may have made it non-blocking. */
    if (abx_post(box->control, message, length, fds) == 0)
        return 0;
    return errno == EPIPE ? SANDBOX_ERR_LOST
                          : abx_fail_errno(err, "sandbox", "send to the sandbox");
}

int abx_sandbox_sent(sandbox *box, int status, sandbox_error *err)
{
    return status == SANDBOX_ERR_LOST ? explain_absence(box, err) : status;
}
