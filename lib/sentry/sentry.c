#include "sentry/sentry.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/kernel.h"
#include "confine/confine.h"
#include "wire/sentry.h"

static uint64_t max_connections;
static _Atomic uint64_t attempts;
static atomic_bool limit_told;

void abx_await_charter(struct abx_charter *charter, struct abx_fds *fds)
{
    if (abx_close_range(ABX_LINK_FD + 1, ~0U) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        abx_expect(ABX_LINK_FD, ABX_CHARTER, charter, sizeof *charter, fds, MSG_DONTWAIT) < 0 ||
        fds->count == 0) {
        (void)fputs("only libagentbox starts this program\n", stderr);
        _exit(2);
    }
    max_connections = charter->max_connections;
}

static int build_wall(struct abx_confinement *plan, const char *const *readable)
{
    struct abx_ruleset wall;
    ABX_TRY(plan->landlock_abi = abx_landlock_abi());
    if (plan->landlock_abi == 0)
        return 0;
    ABX_TRY(abx_ruleset_make(&wall, plan->landlock_abi, ABX_WALL_FILES | ABX_WALL_SIGNALS));
    plan->for_init = wall.fd;
    for (; *readable; readable++) {
        ABX_AUTO_FD file = open(*readable, O_PATH | O_CLOEXEC);
        if (file >= 0 || abx_is_shortage(errno))
            ABX_TRY(abx_ruleset_allow(&wall, file, ABX_READ));
    }
    return 0;
}

int abx_confine_sentry(const struct abx_charter *charter, const char *const *readable,
                       sandbox_error *err)
{
    struct abx_confinement plan = {.filter = {.in_place = true, .sentry = true}, .for_init = -1};
    uint64_t layers = 0;
    if (build_wall(&plan, readable) < 0 || (abx_empty_bounding_set() < 0 && errno != EPERM) ||
        setresgid(charter->gid, charter->gid, charter->gid) < 0 ||
        setresuid(charter->uid, charter->uid, charter->uid) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return abx_fail_errno(err, "network", "confine the network's helper");
    int status = abx_lock_down(&plan, &layers, err);
    abx_close(&plan.for_init);
    return status;
}

void abx_report_ready(int status, const sandbox_error *err)
{
    struct abx_ready ready = {.type = ABX_READY};
    if (status < 0)
        ready.error = *err;
    if (abx_send(ABX_LINK_FD, &ready, sizeof ready, NULL, 0) < 0 || status < 0)
        _exit(1);
}

struct abx_attempt abx_attempt_at(const char *name, uint16_t port, enum abx_protocol protocol)
{
    struct abx_attempt attempt = {ABX_ATTEMPT, .protocol = protocol, .port = port};
    (void)snprintf(attempt.name, sizeof attempt.name, "%s", name);
    return attempt;
}

/* Nothing may go on that the keeper doesn't hear of. */
void abx_tell(const struct abx_attempt *attempt)
{
    if (abx_send(ABX_LINK_FD, attempt, sizeof *attempt, NULL, 0) < 0)
        _exit(1);
}

bool abx_admit(const struct abx_attempt *attempt)
{
    if (attempts++ < max_connections)
        return true;
    struct abx_attempt refused = *attempt;
    refused.cause = ABX_MAX_CONNECTIONS;
    if (!atomic_exchange(&limit_told, true))
        abx_tell(&refused);
    return false;
}

void abx_turn_away(struct abx_attempt attempt, enum abx_cause cause)
{
    attempt.cause = cause;
    if (abx_admit(&attempt))
        abx_tell(&attempt);
}

bool abx_answer_keeper(void (*catch_up)(void))
{
    struct abx_sync sync;
    int status = abx_expect(ABX_LINK_FD, ABX_SYNC, &sync, sizeof sync, NULL, 0);
    catch_up();
    limit_told = false;
    return status == 0 && abx_send(ABX_LINK_FD, &sync, sizeof sync, NULL, 0) == 0;
}
