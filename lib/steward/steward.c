#include "steward/steward.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "keeper/intake.h"
#include "mold/mold.h"
#include "steward/stock.h"
#include "steward/template.h"
#include "wire/pool.h"

#define LONGEST_DELAY (5 * ABX_MILLISECOND)
/* After a failure. A claim has this long, since a sandbox that is ending may still hold a seat. */
#define RUNTIME_DELAY (100 * ABX_MILLISECOND) /* a command takes longer under one */
#define RETRY (20 * ABX_MILLISECOND)
#define SLOW_RETRY (1 * ABX_SECOND)
#define CLAIM_PATIENCE (100 * ABX_MILLISECOND)
#define MOLD_LIFE (60 * ABX_SECOND)
#define SLOWEST_END (120 * ABX_SECOND)

enum {
    MAX_MAKING = 16
};

struct steward {
    int link, signals, molder;
    const struct abx_create *kind;
    struct abx_heritage *heritage;
    struct abx_commission commission;
    struct abx_template template;
    struct abx_stock stock;
    int making[MAX_MAKING]; /* the control sockets of keepers that aren't ready yet */
    size_t making_count;
    int64_t next_start, last_lease, mold_expiry;
    bool open;      /* the host has been told that the pool is ready */
    bool faltering; /* the last sandbox failed, so they are tried one at a time */
    bool has_cells; /* it was made for them, or one has had to wait */
    bool crashed;
    sandbox_error why; /* it is ending */
};

static size_t shortfall(const struct steward *steward)
{
    size_t wanted = steward->commission.policy->pool_size + steward->stock.claim_count;
    size_t coming = abx_stock_count(&steward->stock) + steward->making_count;
    return wanted > coming ? wanted - coming : 0;
}

/* A pool that can't be filled, as at a tenant's cap, opens with what it has. */
static void note_failure(struct steward *steward, const sandbox_error *error)
{
    struct abx_stock *stock = &steward->stock;
    bool may_pass = error->kind == SANDBOX_ERR_CAPACITY;
    steward->faltering = true;
    if (!steward->open && (!may_pass || abx_stock_count(stock) + steward->making_count == 0))
        steward->why = *error;
    while (stock->claim_count > steward->making_count &&
           (!may_pass || abx_now() - stock->claims[0].since >= CLAIM_PATIENCE))
        abx_refuse_claim(stock, error);
    steward->next_start = abx_after(stock->claim_count > 0 ? RETRY : SLOW_RETRY);
}

static void renew_mold(struct steward *steward)
{
    if (!steward->kind->plain ||
        (abx_host_change() != ABX_SYSTEM && abx_now() < steward->mold_expiry))
        return;
    abx_mold_drop(&steward->molder, &steward->heritage->mold);
    abx_mold_order(&steward->molder, steward->heritage->users);
    steward->mold_expiry = abx_after(MOLD_LIFE);
}

static int ensure_template(struct steward *steward, sandbox_error *err)
{
    struct abx_commission *commission = &steward->commission;
    if (!commission->with_interpreter || commission->template >= 0 ||
        steward->template.obstacle.message[0])
        return 0;
    steward->mold_expiry = 0; /* the next lies beneath the template's user namespace */
    int status = abx_start_template(&steward->template, steward->heritage, steward->link, err);
    if (status == SANDBOX_ERR_POLICY && !commission->policy->preloads) { /* cells will say why */
        steward->template.obstacle = *err;
        return 0;
    }
    return status;
}

/* The id is only for the tenant's seat. The host gives another. */
static int individualise(struct abx_policy *policy)
{
    ABX_TRY(abx_random_digits(policy->tag.id));
    return abx_folder_digits(policy) ? abx_random_digits(policy->text + abx_folder_digits(policy))
                                     : 0;
}

__attribute__((noreturn)) static void become_keeper(struct steward *steward, int control)
{
    struct abx_heritage *heritage = steward->heritage;
    abx_close(&steward->link);
    abx_close(&steward->signals);
    abx_close(&steward->molder);
    abx_stock_close(&steward->stock);
    while (steward->making_count > 0)
        close(steward->making[--steward->making_count]);
    steward->commission.policy->forked = steward->commission.template >= 0;
    if (!steward->commission.policy->forked)
        abx_close(&heritage->users);
    else
        heritage->mold.users = heritage->users;
    abx_keeper_main(control, false, steward->kind, heritage);
    _exit(0);
}

static int start_keeper(struct steward *steward, sandbox_error *err)
{
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FD theirs = -1;
    ABX_TRY(ensure_template(steward, err));
    renew_mold(steward);
    bool prepared = individualise(steward->commission.policy) >= 0 &&
                    abx_socket_pair(SOCK_SEQPACKET, &ours, &theirs) == 0;
    pid_t child = prepared ? fork() : -1;
    if (child < 0)
        return abx_fail_errno(err, "pool", "start a sandbox's keeper");
    steward->making[steward->making_count++] = abx_take_fd(&ours);
    if (child == 0)
        become_keeper(steward, theirs);
    return 0;
}

/* Returns when there is next something to start. */
static int64_t refill(struct steward *steward)
{
    sandbox_error error;
    while (shortfall(steward) > 0 &&
           steward->making_count < (steward->faltering ? 1 : MAX_MAKING) && !steward->why.kind) {
        if (abx_now() < steward->next_start)
            return steward->next_start;
        if (start_keeper(steward, &error) < 0)
            note_failure(steward, &error);
    }
    return ABX_NEVER;
}

/* Once the pool is open, one that isn't forked may only have met a template that had died. */
static void check_template(struct steward *steward, const struct abx_ready *ready)
{
    bool hopeless = !steward->open || !(ready->layers & SANDBOX_LAYER_OWN_PROC);
    if (steward->commission.template <0 || ready->forked || !hopeless)
        return;
    abx_describe(&steward->template.obstacle, 0, 0, "template",
                 "a fork can't enter a sandbox here%s",
                 ready->layers & SANDBOX_LAYER_OWN_PROC ? "" : ", for want of the layer own_proc");
    abx_stop_template(&steward->template, &steward->commission);
}

static void hear_keeper(struct steward *steward, size_t index)
{
    struct abx_ready ready;
    ABX_AUTO_FDS fds = {0};
    int control = steward->making[index];
    steward->making[index] = steward->making[--steward->making_count];
    if (abx_expect(control, ABX_READY, &ready, sizeof ready, &fds, MSG_DONTWAIT) < 0)
        abx_describe(
            &ready.error, SANDBOX_ERR_CAPACITY, errno, "keeper",
            "a sandbox's keeper was killed as it started, or the pool is out of descriptors");
    abx_fds_add(&fds, control);
    if (ready.error.kind == 0 && abx_stock_add(&steward->stock, &ready, &fds) < 0)
        abx_describe_errno(&ready.error, 0, "pool", "put a sandbox in the pool");
    steward->faltering = false;
    if (ready.error.kind != 0)
        note_failure(steward, &ready.error);
    else
        check_template(steward, &ready);
}

/* With no room for a claim, only the host's hang-up is listened for. */
static void hear_host(struct steward *steward)
{
    bool hung_up = steward->stock.claim_count == ABX_MAX_CLAIMS;
    while (steward->stock.claim_count < ABX_MAX_CLAIMS) {
        struct abx_note note;
        ABX_AUTO_FDS fds = {0};
        if (abx_expect(steward->link, ABX_CLAIM, &note, sizeof note, &fds, MSG_DONTWAIT) < 0) {
            hung_up = errno == EPIPE;
            break;
        }
        if (fds.count == 1)
            abx_stock_claim(&steward->stock, abx_take_fd(&fds.fd[0]));
    }
    if (hung_up)
        abx_describe(&steward->why, SANDBOX_ERR_LOST, EPIPE, "pool", "the pool has been stopped");
    steward->next_start = 0;
}

/* If there is time to spare, the next sandbox isn't allowed to compete with the one handed out. */
static void hear_bell(struct steward *steward)
{
    eventfd_t news = 0;
    eventfd_read(steward->commission.bell, &news);
    steward->has_cells |= news >= ABX_NEWS_COLD_START;
    if (news >= ABX_NEWS_MODULE)
        steward->commission.with_interpreter = steward->has_cells;
    if (news % ABX_NEWS_MODULE == 0)
        return;
    int64_t gap = abx_now() - steward->last_lease;
    steward->last_lease += gap;
    bool spaced = gap > LONGEST_DELAY && steward->stock.claim_count == 0 && shortfall(steward) <= 1;
    int64_t longest =
        abx_is_nested(steward->commission.policy->isolation) ? RUNTIME_DELAY : LONGEST_DELAY;
    steward->next_start = spaced ? abx_after(ABX_MIN(gap / 2, longest)) : 0;
}

/* Besides keepers, these are what a dead template or keeper leaves. */
static bool reap(struct steward *steward, int options)
{
    int status = 0;
    pid_t pid = waitpid(-1, &status, options);
    if (pid > 0 && pid == steward->template.pid) {
        steward->template.pid = 0;
        abx_close(&steward->commission.template);
    } else if (pid > 0 && status != 0) {
        steward->crashed = true;
        abx_cgroup_sweep(&steward->heritage->home);
    }
    return pid > 0;
}

static void hear_children(struct steward *steward)
{
    struct signalfd_siginfo signal;
    if (read(steward->signals, &signal, sizeof signal) > 0)
        while (reap(steward, WNOHANG))
            continue;
}

static void open_when_full(struct steward *steward)
{
    struct abx_ready ready = {ABX_READY};
    if (steward->open || steward->why.kind || steward->making_count > 0 ||
        abx_stock_count(&steward->stock) == 0)
        return;
    /* From now on, or each refill would undo what anyone has set for the tenant since. */
    memset(steward->commission.policy->terms, 0, sizeof steward->commission.policy->terms);
    memcpy(ready.error.message, steward->template.obstacle.message, sizeof ready.error.message);
    steward->open = abx_send(steward->link, &ready, sizeof ready,
                             &(struct abx_fds){1, {steward->stock.out}}, MSG_DONTWAIT) == 0;
    if (!steward->open)
        abx_describe_errno(&steward->why, 0, "pool", "hand the pool to its owner");
}

static void take_turn(struct steward *steward)
{
    enum {
        LINK,
        BELL,
        SIGNALS,
        MOLDER,
        OWNER,
        SPAWNER,
        MAKING
    };
    int64_t due = refill(steward);
    open_when_full(steward);
    struct pollfd watched[MAKING + MAX_MAKING] = {
        {steward->link, steward->stock.claim_count < ABX_MAX_CLAIMS ? POLLIN : POLLRDHUP, 0},
        {steward->commission.bell, POLLIN, 0},
        {steward->signals, POLLIN, 0},
        {steward->molder, POLLIN, 0},
        {steward->heritage->owner, POLLIN, 0},
        {steward->heritage->spawner, POLLIN, 0},
    };
    size_t count = steward->making_count;
    for (size_t i = 0; i < count; i++)
        watched[MAKING + i] = (struct pollfd){steward->making[i], POLLIN, 0};
    if (steward->why.kind || abx_poll(watched, MAKING + count, due) <= 0)
        return;
    while (count-- > 0)
        if (watched[MAKING + count].revents)
            hear_keeper(steward, count);
    if (watched[MOLDER].revents)
        abx_mold_collect(&steward->molder, &steward->heritage->mold);
    if (watched[SIGNALS].revents)
        hear_children(steward);
    if (watched[BELL].revents)
        hear_bell(steward);
    if (watched[LINK].revents)
        hear_host(steward);
    if (watched[OWNER].revents || watched[SPAWNER].revents)
        abx_describe(&steward->why, SANDBOX_ERR_LOST, EPIPE, "spawner",
                     "the spawner process was killed, and its pools with it");
}

static int settle(struct steward *steward, sandbox_error *err)
{
    struct abx_commission *commission = &steward->commission;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    ABX_TRY(abx_receive_policy(steward->link, &commission->policy, &commission->sources, err));
    commission->strings[1] = commission->sources.fd[--commission->sources.count];
    commission->strings[0] = commission->sources.fd[--commission->sources.count];
    memcpy(commission->digits, commission->policy->text + abx_folder_digits(commission->policy),
           sizeof commission->digits);
    steward->has_cells = commission->policy->preloads;
    /* No cell should wait seconds for Pyodide, so it is started until a module is run instead. */
    commission->with_interpreter =
        steward->has_cells || commission->policy->isolation == SANDBOX_ISOLATION_WASM;
    if ((steward->signals = signalfd(-1, &child, SFD_CLOEXEC)) < 0 ||
        (commission->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        abx_stock_open(&steward->stock) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
        return abx_fail_errno(err, "pool", "make the pool's descriptors");
    return 0;
}

/* Returns whether every sandbox that wasn't handed out is gone. A keeper hangs up when it is. */
static bool end_the_rest(struct steward *steward)
{
    int controls[2 * MAX_MAKING + ABX_LARGEST_POOL];
    size_t count = steward->making_count;
    int64_t deadline = abx_after(SLOWEST_END);
    memcpy(controls, steward->making, count * sizeof *controls);
    while (count < ABX_COUNT(controls) &&
           (controls[count] = abx_stock_withdraw(&steward->stock)) >= 0)
        count++;
    for (size_t i = 0; i < count; i++)
        shutdown(controls[i], SHUT_WR);
    for (size_t i = 0; i < count; i++)
        if (abx_poll_one(controls[i], POLLRDHUP, deadline) <= 0)
            return false;
    return true;
}

static void close_down(struct steward *steward)
{
    struct abx_gone gone = {ABX_GONE, .why = steward->why};
    shutdown(steward->link, SHUT_RD);
    do
        while (steward->stock.claim_count > 0)
            abx_refuse_claim(&steward->stock, &gone.why);
    while (hear_host(steward), steward->stock.claim_count > 0);
    gone.confirmed = end_the_rest(steward);
    abx_stop_template(&steward->template, &steward->commission);
    if (steward->open)
        abx_send(steward->link, &gone, sizeof gone, NULL, MSG_DONTWAIT);
    else
        abx_send(steward->link, &(struct abx_ready){ABX_READY, .error = gone.why},
                 sizeof(struct abx_ready), NULL, MSG_DONTWAIT);
    abx_stock_close(&steward->stock);
    abx_mold_drop(&steward->molder, &steward->heritage->mold);
}

int abx_steward_main(int link, const struct abx_create *kind, struct abx_heritage *heritage)
{
    struct steward steward = {
        link, -1, -1, kind, heritage, .commission.template = -1, .stock = {-1, -1}};
    prctl(PR_SET_NAME, "agentbox-pool", 0, 0, 0);
    abx_mold_drop(&steward.molder, &heritage->mold);
    heritage->commission = &steward.commission;
    settle(&steward, &steward.why);
    while (!steward.why.kind)
        take_turn(&steward);
    close_down(&steward);
    while (reap(&steward, 0)) /* the keepers of those that were handed out */
        continue;
    heritage->commission = NULL;
    return steward.crashed;
}
