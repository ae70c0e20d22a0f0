/*
 * The helper program. It starts as the spawner: one small process for each host process, which
 * forks a keeper for each sandbox, or a steward for a pool, and does nothing else, so that it never
 * keeps anyone waiting. A host that asks twice for the same kind of sandbox will likely ask again,
 * so it then gets a spare keeper, which does ahead whatever needs no policy.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "build_id.h"
#include "inner/inner.h"
#include "keeper/keeper.h"
#include "mold/mold.h"
#include "spawner/detach.h"
#include "steward/steward.h"

#define LONGEST_DELAY (5 * ABX_MILLISECOND)
/* What is made ahead holds cgroups and copies of the host's mounts, and may miss a deep change. */
#define LONGEST_IDLE (5 * ABX_SECOND)
#define LONGEST_LIFE (60 * ABX_SECOND)

struct spawner {
    int link, signals;
    int children;
    struct ucred host;
    struct abx_create announced; /* by the host, for a courier to bring */
    struct abx_heritage heritage;
    struct abx_create last; /* and so the kind of the spare */
    int spare, molder;      /* sockets, or -1 */
    bool mold_ordered, spare_is_molded;
    int64_t last_asked, spare_due, expiry;
};

/* Returns as fork does. A child holds none of the sockets whose closing is a message. */
static pid_t fork_child(struct spawner *spawner)
{
    pid_t child = fork();
    spawner->children += child > 0;
    if (child == 0) {
        abx_close(&spawner->link);
        abx_close(&spawner->signals);
        abx_close(&spawner->spare);
        abx_close(&spawner->molder);
    }
    return child;
}

/* In a child, since a cgroup that is still emptying has to be waited for. */
static void start_sweeper(struct spawner *spawner)
{
    struct abx_cgroup_home chosen = {0};
    const char *parent = spawner->last.cgroup_parent;
    if ((spawner->heritage.home.version == 0 && !spawner->heritage.home.has_unified &&
         !parent[0]) ||
        fork_child(spawner) != 0)
        return;
    if (parent[0])
        abx_cgroup_adopt_home(&chosen, parent, NULL);
    for (int tries = 0;
         tries < 500 && abx_cgroup_sweep(&spawner->heritage.home) + abx_cgroup_sweep(&chosen) > 0;
         tries++)
        abx_poll(NULL, 0, abx_after(20 * ABX_MILLISECOND));
    _exit(0);
}

static int start_keeper(struct spawner *spawner, int socket, bool spare)
{
    pid_t child = fork_child(spawner);
    if (child == 0 && spawner->last.pool)
        _exit(abx_steward_main(socket, &spawner->last, &spawner->heritage));
    if (child == 0) {
        abx_keeper_main(socket, spare, &spawner->last, &spawner->heritage);
        _exit(0);
    }
    return child;
}

static void forget_what_was_made_ahead(struct spawner *spawner)
{
    abx_close(&spawner->spare);
    abx_mold_drop(&spawner->molder, &spawner->heritage.mold);
    spawner->mold_ordered = false;
    spawner->spare_due = spawner->expiry = ABX_NEVER;
}

static int64_t when_to_forget(const struct spawner *spawner)
{
    return spawner->expiry == ABX_NEVER
               ? ABX_NEVER
               : ABX_MIN(spawner->expiry, spawner->last_asked + LONGEST_IDLE);
}

static void make_ahead(struct spawner *spawner)
{
    ABX_AUTO_FD theirs = -1;
    spawner->spare_due = ABX_NEVER;
    spawner->expiry = ABX_MIN(spawner->expiry, abx_after(LONGEST_LIFE));
    spawner->spare_is_molded = spawner->last.plain && spawner->heritage.mold.mounts >= 0;
    if (abx_socket_pair(SOCK_SEQPACKET, &spawner->spare, &theirs) == 0)
        start_keeper(spawner, theirs, true);
    abx_close(&theirs);
    if (spawner->last.plain && !spawner->mold_ordered) {
        spawner->children += abx_mold_order(&spawner->molder, -1) > 0;
        spawner->mold_ordered = true;
    }
}

static void give_keeper(struct spawner *spawner, int control)
{
    struct abx_fds fds = {.count = 1, .fd = {control}};
    bool handed =
        spawner->spare >= 0 && abx_send_note(spawner->spare, ABX_CREATE, &fds, MSG_DONTWAIT) == 0;
    abx_close(&spawner->spare);
    if (!handed && start_keeper(spawner, control, false) < 0) {
        struct abx_ready refusal = {.type = ABX_READY};
        abx_describe_errno(&refusal.error, 0, "spawner", "start the sandbox's keeper");
        abx_send(control, &refusal, sizeof refusal, NULL, MSG_DONTWAIT);
    }
}

/* A forked child of the host, or a host that has dropped its rights, may hold the link too. */
static bool admit(struct spawner *spawner, const struct abx_create *request,
                  const struct abx_fds *fds)
{
    bool from_host = memcmp(&fds->sender, &spawner->host, sizeof fds->sender) == 0;
    bool expected = request->announced != 0 && fds->count == 1 &&
                    request->announced == abx_socket_cookie(fds->fd[0]) &&
                    memcmp(request, &spawner->announced, sizeof *request) == 0;
    spawner->announced = from_host && fds->count == 0 ? *request : (struct abx_create){0};
    return fds->count == 1 && (from_host || expected);
}

static void serve_host(struct spawner *spawner)
{
    struct abx_create request;
    ABX_AUTO_FDS fds = {0};
    if (abx_expect(spawner->link, ABX_CREATE, &request, sizeof request, &fds, 0) < 0) {
        if (errno != EMFILE)
            abx_close(&spawner->link);
        return;
    }
    if (!admit(spawner, &request, &fds))
        return;

    bool first = spawner->last.type == 0;
    bool again = request.ahead && !request.pool &&
                 memcmp(&request, &spawner->last, offsetof(struct abx_create, hint)) == 0;
    spawner->last = request;
    enum abx_change change = first ? ABX_NO_CHANGE : abx_host_change();
    if (change == ABX_SYSTEM)
        forget_what_was_made_ahead(spawner);
    if (!again || (change == ABX_OTHER_MOUNTS && !spawner->spare_is_molded))
        abx_close(&spawner->spare);
    give_keeper(spawner, fds.fd[0]);
    abx_fds_close(&fds);
    /* If there is time to spare, the next isn't allowed to compete with this one. */
    int64_t gap = abx_now() - spawner->last_asked;
    spawner->last_asked += gap;
    spawner->spare_due =
        again ? abx_after(gap < LONGEST_DELAY ? 0 : ABX_MIN(gap / 2, LONGEST_DELAY)) : ABX_NEVER;
    if (first)
        start_sweeper(spawner);
}

static void reap(struct spawner *spawner)
{
    struct signalfd_siginfo signal;
    bool crashed = false;
    int status = 0;
    if (read(spawner->signals, &signal, sizeof signal) < 0)
        return;
    for (; waitpid(-1, &status, WNOHANG) > 0; spawner->children--)
        crashed |= status != 0;
    if (crashed)
        start_sweeper(spawner);
}

static void serve(struct spawner *spawner)
{
    while (spawner->link >= 0 || spawner->children > 0) {
        struct pollfd watched[] = {
            {spawner->link, POLLIN, 0},
            {spawner->signals, POLLIN, 0},
            {spawner->link >= 0 ? spawner->heritage.owner : -1, POLLIN, 0},
            {spawner->molder, POLLIN, 0},
        };
        if (abx_poll(watched, ABX_COUNT(watched),
                     ABX_MIN(spawner->spare_due, when_to_forget(spawner))) < 0)
            return;
        if (watched[3].revents)
            abx_mold_collect(&spawner->molder, &spawner->heritage.mold);
        if (watched[0].revents)
            serve_host(spawner);
        if (watched[1].revents)
            reap(spawner);
        if (watched[2].revents)
            abx_close(&spawner->link);
        if (spawner->link < 0 || abx_now() >= when_to_forget(spawner))
            forget_what_was_made_ahead(spawner);
        if (abx_now() >= spawner->spare_due)
            make_ahead(spawner);
    }
}

static int settle(struct spawner *spawner)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    ABX_TRY(sigprocmask(SIG_SETMASK, &child, NULL));
    ABX_TRY(spawner->signals = signalfd(-1, &child, SFD_CLOEXEC));
    ABX_TRY(spawner->heritage.spawner = abx_pidfd_open(getpid()));
    ABX_TRY(setsockopt(spawner->link, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    ABX_TRY(abx_cgroup_find_home(&spawner->heritage.home));
    return prctl(PR_SET_NAME, "agentbox-spawn", 0, 0, 0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && getpid() == 1)
        _exit(abx_inner_main(argv[1]));

    struct abx_hello hello;
    struct abx_fds owner = {0};
    struct spawner spawner = {.link = ABX_LINK_FD,
                              .host = {getppid(), geteuid(), getegid()},
                              .heritage = {.mold = {-1, -1}, .users = -1},
                              .spare = -1,
                              .molder = -1,
                              .spare_due = ABX_NEVER,
                              .expiry = ABX_NEVER};
    if (abx_close_range(ABX_LINK_FD + 1, ~0U) < 0 ||
        abx_expect(spawner.link, ABX_HELLO, &hello, sizeof hello, &owner, MSG_DONTWAIT) < 0 ||
        owner.count != 1) {
        (void)fputs("agentbox-helper: only libagentbox starts this program\n", stderr);
        return 2;
    }

    struct abx_hello answer = {ABX_HELLO, ABX_BUILD_ID, 0};
    bool same_build = strncmp(hello.build, answer.build, sizeof answer.build) == 0;
    if (same_build && (abx_detach(&owner.fd[0], hello.capabilities) < 0 || settle(&spawner) < 0))
        _exit(1);
    if (abx_send(spawner.link, &answer, sizeof answer, NULL, 0) < 0 || !same_build)
        _exit(1);
    spawner.heritage.owner = owner.fd[0];
    serve(&spawner);
    _exit(0);
}
