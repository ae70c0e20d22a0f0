/* Starting the proxy and the tracer, and hearing from them. They read the guest's bytes, so what
 * they say is checked. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "keeper/optional/calls.h"
#include "wire/program.h"
#include "wire/sentry.h"

#define START_TIME (60 * ABX_SECOND)
#define SYNC_TIME (50 * ABX_MILLISECOND)
#define STOP_TIME (5 * ABX_SECOND)

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_proxy_image[], abx_proxy_image_end[],
    abx_tracer_image[], abx_tracer_image_end[];

static const struct program {
    struct abx_program file;
    const char *option, *needs;
} programs[ABX_SENTRIES] = {
    {{"agentbox-proxy", abx_proxy_image, abx_proxy_image_end}, "allow_hosts", "the GNU C library"},
    {{"agentbox-tracer", abx_tracer_image, abx_tracer_image_end},
     "trace_network",
     "libbpf.so.1 (Debian's libbpf1)"},
};

/* Where nothing may run from memory, this helper is an installed one, and has the others beside it.
 */
static int launch(struct abx_sentry *sentry, const struct abx_program *program, int channel)
{
    char path[PATH_MAX + 32] = "";
    pid_t pid = abx_start_program(program, NULL, channel);
    if (pid < 0 && errno == EACCES && readlink("/proc/self/exe", path, PATH_MAX) > 0 &&
        strncmp(path, "/memfd:", 7) != 0) {
        memcpy(strrchr(path, '/') + 1, program->name, strlen(program->name) + 1);
        pid = abx_start_program(program, path, channel);
    }
    sentry->pid = ABX_MAX(pid, 0);
    return pid < 0 ? -1 : 0;
}

static void add_refusal(struct abx_refusals *refusals, const struct abx_attempt *attempt)
{
    for (const struct abx_refusal *known = refusals->list; known < refusals->list + refusals->count;
         known++)
        if (known->cause == attempt->cause && known->port == attempt->port &&
            strcmp(known->name, attempt->name) == 0)
            return;
    if (refusals->count == ABX_MAX_REFUSALS)
        return;
    struct abx_refusal *refusal = &refusals->list[refusals->count++];
    *refusal = (struct abx_refusal){attempt->cause, attempt->port};
    memcpy(refusal->name, attempt->name, sizeof refusal->name);
}

static void take_attempt(struct abx_keeper *keeper, struct abx_attempt *attempt)
{
    attempt->name[sizeof attempt->name - 1] = '\0';
    attempt->address[sizeof attempt->address - 1] = '\0';
    attempt->detail[sizeof attempt->detail - 1] = '\0';
    abx_record_attempt(keeper, attempt);
    for (struct abx_slot *slot = keeper->slots; slot && attempt->cause; slot = slot->next)
        if (abx_has_errand(slot))
            add_refusal(&slot->errand.refusals, attempt);
}

/* Takes one message. Returns false if there is none, or if it is the latest SYNC. */
static bool hear(struct abx_keeper *keeper, struct abx_sentry *sentry, int64_t deadline)
{
    union {
        struct abx_attempt attempt;
        struct abx_sync sync;
    } message;
    if (sentry->pid == 0 || sentry->channel.fd < 0 ||
        abx_poll_one(sentry->channel.fd, POLLIN, deadline) <= 0)
        return false;
    ssize_t length = abx_receive(sentry->channel.fd, &message, sizeof message, NULL, MSG_DONTWAIT);
    if (length == sizeof message.sync && message.sync.type == ABX_SYNC)
        return message.sync.number != sentry->syncs;
    if (length == sizeof message.attempt && message.attempt.type == ABX_ATTEMPT &&
        message.attempt.cause < ABX_CAUSES && message.attempt.protocol < ABX_PROTOCOLS &&
        message.attempt.port <= UINT16_MAX) {
        take_attempt(keeper, &message.attempt);
        return true;
    }
    abx_unwatch(keeper, &sentry->channel);
    abx_end_sandbox(
        keeper, SANDBOX_ERR_LOST, "network",
        "the process that watched this sandbox's network was killed, and the sandbox with it");
    return false;
}

static void on_proxy(struct abx_keeper *keeper, struct abx_slot *unused)
{
    (void)unused;
    hear(keeper, &keeper->sentries[ABX_PROXY], 0);
}

static void on_tracer(struct abx_keeper *keeper, struct abx_slot *unused)
{
    (void)unused;
    hear(keeper, &keeper->sentries[ABX_TRACER], 0);
}

static int start(struct abx_keeper *keeper, enum abx_sentry_role role, const struct abx_fds *fds,
                 sandbox_error *err)
{
    const struct abx_policy *policy = keeper->guest.policy;
    const struct program *program = &programs[role];
    struct abx_sentry *sentry = &keeper->sentries[role];
    struct abx_charter charter = {ABX_CHARTER,           keeper->guest.ids.uid,
                                  keeper->guest.ids.gid, policy->max_connections,
                                  policy->max_traffic,   policy->listener_count};
    struct abx_ready ready;
    ABX_AUTO_FD theirs = -1;
    memcpy(charter.listeners, policy->listeners, sizeof charter.listeners);
    sentry->channel = (struct abx_watch){-1, role == ABX_PROXY ? on_proxy : on_tracer, NULL};
    if (abx_socket_pair(SOCK_SEQPACKET, &sentry->channel.fd, &theirs) < 0 ||
        abx_send(sentry->channel.fd, &charter, sizeof charter, fds, 0) < 0 ||
        abx_watch(keeper, &sentry->channel) < 0 || launch(sentry, &program->file, theirs) < 0)
        return abx_fail_errno(err, program->option, "%s: start %s", program->option,
                              program->file.name);
    abx_close(&theirs);
    abx_poll_one(sentry->channel.fd, POLLIN, abx_after(START_TIME));
    if (abx_expect(sentry->channel.fd, ABX_READY, &ready, sizeof ready, NULL, MSG_DONTWAIT) < 0)
        return abx_fail_errno(err, program->option, "%s: %s ended as it started; it needs %s",
                              program->option, program->file.name, program->needs);
    return ready.error.kind == 0 ? 0 : abx_relay_error(err, &ready.error);
}

/* No guest has run yet, so these descriptors are init's own. */
static int start_proxy(struct abx_keeper *keeper, int route, sandbox_error *err)
{
    ABX_AUTO_FDS fds = {0};
    struct abx_note note;
    abx_poll_one(keeper->guest.channel, POLLIN, abx_after(START_TIME));
    if (abx_expect(keeper->guest.channel, ABX_LISTENERS, &note, sizeof note, &fds, MSG_DONTWAIT) <
        0)
        return abx_fail_errno(err, "allow_hosts", "allow_hosts: receive the guest's sockets");
    struct abx_fds given = fds;
    abx_fds_add(&given, route);
    return start(keeper, ABX_PROXY, &given, err);
}

static int start_tracer(struct abx_keeper *keeper, sandbox_error *err)
{
    ABX_AUTO_FDS cgroup = {0};
    abx_fds_add(&cgroup, abx_cgroup_open_v2(&keeper->guest.cgroup, keeper->guest.init_pid));
    if (cgroup.count == 0)
        return abx_fail_errno(err, "trace_network",
                              "trace_network needs root, and a cgroup v2 hierarchy to write to");
    return start(keeper, ABX_TRACER, &cgroup, err);
}

int abx_start_sentries(struct abx_keeper *keeper, int route, sandbox_error *err)
{
    if (route >= 0)
        ABX_TRY(start_proxy(keeper, route, err));
    return keeper->guest.policy->traced ? start_tracer(keeper, err) : 0;
}

static void hear_until(struct abx_keeper *keeper, struct abx_sentry *sentry, int64_t deadline)
{
    while (hear(keeper, sentry, deadline) && abx_now() < deadline)
        continue;
}

void abx_hear_sentries(struct abx_keeper *keeper)
{
    for (struct abx_sentry *sentry = keeper->sentries; sentry < keeper->sentries + ABX_SENTRIES;
         sentry++) {
        struct abx_sync sync = {ABX_SYNC, ++sentry->syncs};
        if (sentry->pid != 0 &&
            abx_send(sentry->channel.fd, &sync, sizeof sync, NULL, MSG_DONTWAIT) == 0)
            hear_until(keeper, sentry, abx_after(SYNC_TIME));
    }
}

void abx_stop_sentries(struct abx_keeper *keeper)
{
    for (struct abx_sentry *sentry = keeper->sentries; sentry < keeper->sentries + ABX_SENTRIES;
         sentry++) {
        if (sentry->pid == 0)
            continue;
        shutdown(sentry->channel.fd, SHUT_WR);
        sentry->syncs++;
        hear_until(keeper, sentry, abx_after(STOP_TIME));
        kill(sentry->pid, SIGKILL);
        waitpid(sentry->pid, NULL, 0);
        sentry->pid = 0;
    }
}
