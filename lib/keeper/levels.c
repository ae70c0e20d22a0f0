#include "keeper/levels.h"

#include "base/error.h"
#include "keeper/obstacles.h"
#include "keeper/optional/required.h"

static int attempt(struct abx_guest *guest, bool in_place, const struct abx_fds *sources,
                   const struct abx_cgroup_home *home, sandbox_error *err)
{
    int status = abx_guest_start(guest, in_place, sources, home, err);
    if (status < 0 && !in_place)
        status = abx_name_obstacle(err, guest->policy->isolation != SANDBOX_ISOLATION_AUTO);
    if (status == 0 && guest->policy->require)
        status = abx_check_required(guest, err);
    if (status < 0)
        abx_guest_end(guest);
    return status;
}

/* Only what the machine lacks is a reason to go lower: not a shortage, which passes, nor a bad
 * policy. */
int abx_start_at_best_level(struct abx_guest *guest, const struct abx_fds *sources,
                            const struct abx_cgroup_home *home, sandbox_error *err)
{
    const struct abx_policy *policy = guest->policy;
    struct abx_cgroup_home chosen;
    if (guest->init_pid > 0 && abx_guest_resume(guest, sources) == 0 &&
        (!policy->require || abx_check_required(guest, NULL) == 0))
        return 0;
    if (guest->init_pid > 0)
        abx_guest_end(guest);
    if (policy->cgroup_parent && !policy->tenant) { /* whose cgroup lies beneath it already */
        ABX_TRY(abx_cgroup_adopt_home(&chosen, policy->text + policy->cgroup_parent, err));
        abx_cgroup_sweep(&chosen);
        home = &chosen;
    }
    int status =
        attempt(guest, policy->isolation == SANDBOX_ISOLATION_LANDLOCK, sources, home, err);
    if (status != SANDBOX_ERR_UNAVAILABLE || policy->isolation != SANDBOX_ISOLATION_AUTO ||
        !abx_is_lasting(err))
        return status;

    sandbox_error first = *err;
    sandbox_error second = {0};
    *err = second;
    status = attempt(guest, true, sources, home, &second);
    if (status < 0)
        abx_describe(err, status, second.errnum, second.step,
                     "%s. Nor can the namespaces level start: %s", second.message, first.message);
    return status;
}
