/* The host's side of a pool. Its steward, a process of its own, does all the making. */
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/sized.h"
#include "host/forks.h"
#include "host/post.h"
#include "host/sandbox.h"
#include "policy/optional/holds.h"
#include "policy/optional/records.h"
#include "policy/optional/wasm.h"
#include "wire/pool.h"
#include "wire/strings.h"

/* The steward takes claims at once, unless it has thousands or is starting a template anew. */
#define LONGEST_QUEUEING (1 * ABX_SECOND)

enum {
    USUAL_SIZE = 4,
    MOST_LABELS = 130 /* more than a pool and a lease may have between them */
};

struct sandbox_pool {
    sandbox *link; /* whose READY brings the stock */
    uid_t user;
    char *tenant;
    struct abx_buffer labels;
};

static void release(sandbox_pool *pool)
{
    free(pool->tenant);
    abx_buffer_free(&pool->labels);
    free(pool);
}

static int read_options(sandbox_pool_options *options, const sandbox_pool_options *given,
                        sandbox_error *err)
{
    ABX_TRY(abx_read_sized(options, sizeof *options, given, "sandbox_pool_options", err));
    options->pool_size = options->pool_size ?: USUAL_SIZE;
    if (options->pool_size > ABX_LARGEST_POOL)
        return abx_refuse(err, "pool_size", "a pool keeps at most %d sandboxes ready",
                          ABX_LARGEST_POOL);
    return 0;
}

static bool keep_labels(sandbox_pool *pool, const sandbox_options *options)
{
    bool kept = !options || !options->tenant || (pool->tenant = strdup(options->tenant));
    for (const char *const *label = options ? options->labels : NULL; kept && label && *label;
         label++)
        kept = abx_strings_add(&pool->labels, *label);
    return kept;
}

int sandbox_pool_begin(const sandbox_options *options, const sandbox_pool_options *pool_options,
                       sandbox_pool **pool, sandbox_error *err)
{
    sandbox_pool_options settled;
    if (!pool)
        return abx_refuse(err, "pool", "the place for the new pool is NULL");
    *pool = NULL;
    ABX_TRY(read_options(&settled, pool_options, err));
    sandbox_pool *made = calloc(1, sizeof *made);
    if (!made)
        return abx_no_memory(err);
    made->user = geteuid();
    int status = abx_sandbox_begin(options, &settled, &made->link, err);
    if (status == 0 && !keep_labels(made, options))
        status = abx_no_memory(err);
    if (status < 0)
        sandbox_pool_destroy(made, NULL);
    else
        *pool = made;
    return status;
}

static int check(const sandbox_pool *pool, sandbox_error *err)
{
    return pool ? abx_check_owner(pool->link->owner, "pool", err)
                : abx_refuse(err, "pool", "the pool is NULL");
}

int sandbox_pool_wait(sandbox_pool *pool, double wait, sandbox_error *err)
{
    return check(pool, err) ?: sandbox_wait(pool->link, wait, err);
}

int sandbox_pool_stop(sandbox_pool *pool, sandbox_error *err)
{
    return check(pool, err) ?: sandbox_stop(pool->link, err);
}

int sandbox_pool_fd(const sandbox_pool *pool)
{
    return check(pool, NULL) ?: sandbox_fd(pool->link);
}

int sandbox_pool_destroy(sandbox_pool *pool, sandbox_error *err)
{
    if (!pool)
        return 0;
    int status = sandbox_destroy(pool->link, err);
    release(pool);
    return status;
}

static int create_once(const sandbox_options *options, const sandbox_pool_options *pool_options,
                       sandbox_pool **pool, sandbox_error *err)
{
    ABX_TRY(sandbox_pool_begin(options, pool_options, pool, err));
    int status = sandbox_pool_wait(*pool, SANDBOX_FOREVER, err);
    if (status < 0) {
        sandbox_pool_destroy(*pool, NULL);
        *pool = NULL;
    }
    return status;
}

/* Twice, for the reason in sandbox_create. */
int sandbox_pool_create(const sandbox_options *options, const sandbox_pool_options *pool_options,
                        sandbox_pool **pool, sandbox_error *err)
{
    int status = create_once(options, pool_options, pool, err);
    return status == SANDBOX_ERR_LOST ? create_once(options, pool_options, pool, err) : status;
}

static int check_open(sandbox_pool *pool, sandbox_error *err)
{
    ABX_TRY(check(pool, err));
    ABX_TRY(abx_sandbox_check(pool->link, err));
    if (pool->link->stopping)
        return abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "pool", "the pool has been stopped");
    if (pool->user != geteuid()) /* and its sandboxes would have that user's mounts */
        return abx_fail(err, SANDBOX_ERR_LOST, EPERM, "pool",
                        "this process has changed its user since it made the pool; make a new one");
    return 0;
}

static int draw_up(struct abx_lease *message, const sandbox_pool *pool, const sandbox_lease *lease,
                   sandbox_error *err)
{
    const char *labels[MOST_LABELS + 1] = {NULL};
    const sandbox_options options = {.labels = labels, .tenant = pool->tenant};
    size_t count = 0;
    for (size_t at = 0; at < pool->labels.length; at += strlen(pool->labels.data + at) + 1)
        labels[count++] = pool->labels.data + at;
    for (size_t i = 0; lease->labels && lease->labels[i] && count < MOST_LABELS; i++)
        labels[count++] = lease->labels[i];
    *message = (struct abx_lease){ABX_LEASE};
    ABX_TRY(abx_make_tag(&message->tag, &options, err));
    message->session = pool->link->audited ? abx_session_of(&options) : 0;
    return 0;
}

static bool copy_buffer(struct abx_buffer *copy, const struct abx_buffer *buffer)
{
    return buffer->length == 0 || abx_buffer_add(copy, buffer->data, buffer->length);
}

static bool copy_outlook(struct abx_outlook *copy, const struct abx_outlook *outlook)
{
    copy->holds = abx_holds_share(outlook->holds);
    if (outlook->wasm && !(copy->wasm = malloc(sizeof *copy->wasm)))
        return false;
    if (outlook->wasm)
        *copy->wasm = *outlook->wasm;
    return copy_buffer(&copy->modules, &outlook->modules) &&
           copy_buffer(&copy->folders, &outlook->folders) &&
           copy_buffer(&copy->cwd, &outlook->cwd) && copy_buffer(&copy->mounts, &outlook->mounts) &&
           copy_buffer(&copy->environment, &outlook->environment) &&
           copy_buffer(&copy->environment_in_place, &outlook->environment_in_place) &&
           (!outlook->workspace_in_place ||
            (copy->workspace_in_place = strdup(outlook->workspace_in_place)));
}

static sandbox *new_like(const sandbox *link, const sandbox_lease *lease, const struct abx_tag *tag)
{
    sandbox *box = abx_sandbox_new();
    if (!box)
        return NULL;
    box->tag = *tag;
    box->audited = link->audited;
    box->watched = link->watched;
    box->quick_destroy = lease->quick_destroy && !link->has_lasting_effects;
    box->limits = link->limits;
    box->has_cow = link->has_cow;
    box->usual = link->usual;
    if (copy_outlook(&box->outlook, &link->outlook))
        return box;
    abx_sandbox_release(box);
    return NULL;
}

/* Returns whether there was one. A keeper that has been killed meanwhile is passed over. */
static int take_from_stock(const sandbox_pool *pool, sandbox *box, const struct abx_lease *lease,
                           sandbox_error *err)
{
    for (;;) {
        struct abx_ready ready = {0};
        ABX_AUTO_FDS fds = {0};
        if (abx_expect(pool->link->brought[0], ABX_READY, &ready, ABX_STOCKED_SIZE, &fds,
                       MSG_DONTWAIT) < 0)
            return errno == EAGAIN || errno == EPIPE
                       ? 0
                       : abx_fail_errno(err, "pool", "take a sandbox from the pool");
        if (fds.count > 0 && abx_send(fds.fd[fds.count - 1], lease, sizeof *lease, NULL, 0) == 0) {
            box->control = fds.fd[--fds.count];
            abx_sandbox_answer(box, &ready, &fds);
            return 1;
        }
    }
}

static int send_claim(sandbox_pool *pool, sandbox *box, const struct abx_lease *lease,
                      sandbox_error *err)
{
    ABX_HOLD_FORKS;
    const struct abx_note note = {ABX_CLAIM};
    ABX_AUTO_FDS theirs = {1, {-1}};
    if (abx_socket_pair(SOCK_SEQPACKET, &box->control, &theirs.fd[0]) < 0 ||
        abx_post(box->control, lease, sizeof *lease, NULL) < 0)
        return abx_fail_errno(err, "pool", "make the sandbox's control socket");
    return abx_sandbox_send(pool->link, &note, sizeof note, &theirs, err);
}

static int claim(sandbox_pool *pool, sandbox *box, const struct abx_lease *lease,
                 sandbox_error *err)
{
    if (abx_poll_one(pool->link->control, POLLOUT, abx_after(LONGEST_QUEUEING)) == 0)
        return abx_fail(err, SANDBOX_ERR_CAPACITY, EAGAIN, "pool",
                        "too many requests are waiting for this pool's sandboxes; try again later");
    return abx_sandbox_sent(pool->link, send_claim(pool, box, lease, err), err);
}

int sandbox_pool_begin_acquire(sandbox_pool *pool, const sandbox_lease *lease, sandbox **box,
                               sandbox_error *err)
{
    sandbox_lease settled;
    struct abx_lease message;
    if (!box)
        return abx_refuse(err, "pool", "the place for the sandbox is NULL");
    *box = NULL;
    ABX_TRY(check_open(pool, err));
    ABX_TRY(abx_read_sized(&settled, sizeof settled, lease, "sandbox_lease", err));
    ABX_TRY(draw_up(&message, pool, &settled, err));
    ABX_TAG_ERRORS(&message.tag);
    sandbox *made = new_like(pool->link, &settled, &message.tag);
    if (!made)
        return abx_no_memory(err);
    int status = take_from_stock(pool, made, &message, err) ?: claim(pool, made, &message, err);
    if (status < 0) {
        abx_sandbox_release(made);
        return status;
    }
    *box = made;
    return 0;
}

int sandbox_pool_acquire(sandbox_pool *pool, const sandbox_lease *lease, sandbox **box,
                         sandbox_error *err)
{
    ABX_TRY(sandbox_pool_begin_acquire(pool, lease, box, err));
    ABX_ERRORS_OF(*box);
    int status = abx_sandbox_check(*box, err);
    if (status < 0) {
        abx_sandbox_release(*box);
        *box = NULL;
    }
    return status;
}

int sandbox_pool_get_info(sandbox_pool *pool, sandbox_pool_info *info, sandbox_error *err)
{
    int bytes = 0;
    ABX_TRY(check_open(pool, err));
    if (ioctl(pool->link->brought[0], FIONREAD, &bytes) < 0)
        return abx_fail_errno(err, "pool", "count the pool's sandboxes");
    sandbox_pool_info ours = {.ready = (size_t)bytes / ABX_STOCKED_SIZE,
                              .template_problem = pool->link->answer.error.message};
    return abx_write_sized(info, &ours, sizeof ours, "sandbox_pool_info", err);
}
