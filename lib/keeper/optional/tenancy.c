/* A sandbox's part in its tenant: a seat, the shared cgroups, and the budgets. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "cgroup/optional/tenant.h"
#include "keeper/optional/calls.h"

static const char *name_of(const struct abx_keeper *keeper)
{
    return keeper->guest.policy->text + keeper->guest.policy->tenant;
}

static int refuse_spent(const struct abx_keeper *keeper, const char *budget, sandbox_error *err)
{
    return abx_fail(err, SANDBOX_ERR_BUDGET, EDQUOT, budget,
                    "tenant %s has spent its budget; raise %s, or reset the tenant",
                    name_of(keeper), budget);
}

static int check_budgets(const struct abx_keeper *keeper, uint64_t execs, sandbox_error *err)
{
    const struct abx_ledger *ledger = &keeper->tenancy.ledger;
    if (ledger->accounts->cpu_spent >= abx_ledger_limit(ledger, ABX_TERM_CPU_BUDGET))
        return refuse_spent(keeper, "tenant_cpu_budget", err);
    if (execs >= abx_ledger_limit(ledger, ABX_TERM_EXEC_BUDGET))
        return refuse_spent(keeper, "tenant_exec_budget", err);
    return 0;
}

/* The ledger's inode keeps apart tenants of one name that have different users or folders. */
static int find_cgroups(struct abx_keeper *keeper, bool first, sandbox_error *err)
{
    struct abx_tenancy *tenancy = &keeper->tenancy;
    struct abx_tenant_place *noted = &tenancy->ledger.accounts->place;
    struct stat status = {0};
    char name[NAME_MAX];
    if (!first) {
        tenancy->place = *noted;
        return abx_tenant_cgroup_open(&tenancy->home, &tenancy->place, err);
    }
    if (fstat(tenancy->ledger.file, &status) < 0)
        return abx_fail_errno(err, "tenant", "examine the tenant's ledger");
    (void)snprintf(name, sizeof name, ABX_TENANT_PREFIX "%s-%llu", name_of(keeper),
                   (unsigned long long)status.st_ino);
    ABX_TRY(abx_tenant_cgroup_make(&tenancy->home, &tenancy->place, name, err));
    *noted = tenancy->place;
    return 0;
}

/* The ledger takes the new terms only once all of them hold. */
static int settle_terms(struct abx_keeper *keeper, bool first, sandbox_error *err)
{
    struct abx_accounts *accounts = keeper->tenancy.ledger.accounts;
    const uint64_t *given = keeper->guest.policy->terms;
    uint64_t due[ABX_TERMS];
    for (size_t i = ABX_TERMS; i < ABX_COUNT(accounts->terms); i++)
        if (accounts->terms[i] != 0 && accounts->terms[i] != SANDBOX_UNLIMITED)
            return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "tenant",
                            "tenant %s has a limit that only a newer libagentbox can enforce",
                            name_of(keeper));
    for (size_t i = 0; i < ABX_TERMS; i++)
        due[i] = given[i] ?: first ? accounts->terms[i] : 0;
    int status = abx_tenant_cgroup_limit(&keeper->tenancy.home, due, err);
    for (size_t i = 0; i < ABX_TERMS; i++) {
        uint64_t former[ABX_TERMS] = {0};
        former[i] = given[i] ? abx_ledger_limit(&keeper->tenancy.ledger, (enum abx_term)i) : 0;
        if (status < 0)
            abx_tenant_cgroup_limit(&keeper->tenancy.home, former, NULL);
        else if (given[i])
            accounts->terms[i] = given[i];
    }
    return status;
}

static int take_seat(struct abx_keeper *keeper, sandbox_error *err)
{
    const struct abx_ledger *ledger = &keeper->tenancy.ledger;
    int64_t others = abx_ledger_count_seats(ledger, 1);
    if (others < 0 ||
        abx_ledger_take_seat(ledger, strtoull(keeper->guest.policy->tag.id, NULL, 16)) < 0)
        return abx_fail_errno(err, "tenant", "lock the ledger of tenant %s", name_of(keeper));
    ABX_TRY(find_cgroups(keeper, others == 0, err));
    ABX_TRY(settle_terms(keeper, others == 0, err));
    ABX_TRY(check_budgets(keeper, ledger->accounts->execs, err));

    uint64_t most = abx_ledger_limit(ledger, ABX_TERM_SANDBOXES);
    others = most == SANDBOX_UNLIMITED ? 0 : abx_ledger_count_seats(ledger, most);
    if (others < 0)
        return abx_fail_errno(err, "tenant", "count the sandboxes of tenant %s", name_of(keeper));
    if ((uint64_t)others >= most)
        return abx_fail(err, SANDBOX_ERR_CAPACITY, EBUSY, "tenant_sandboxes",
                        "tenant %s already has the %llu sandboxes that it may; destroy one, or "
                        "raise tenant_sandboxes",
                        name_of(keeper), (unsigned long long)most);
    return 0;
}

/* It may wait for another keeper, but no guest runs yet. */
int abx_join_tenant(struct abx_keeper *keeper, const struct abx_cgroup_home **home,
                    sandbox_error *err)
{
    const struct abx_policy *policy = keeper->guest.policy;
    struct abx_tenancy *tenancy = &keeper->tenancy;

    tenancy->home = **home;
    if (policy->cgroup_parent)
        ABX_TRY(abx_cgroup_adopt_home(&tenancy->home, policy->text + policy->cgroup_parent, err));
    *home = &tenancy->home;
    ABX_TRY(abx_ledger_open(&tenancy->ledger, policy->text + policy->state_folder, name_of(keeper),
                            O_CREAT, err));
    int status = take_seat(keeper, err);
    if (status < 0) { /* before another can take this one's cgroups for ready */
        abx_vacate_seat(keeper);
        abx_leave_tenant(keeper);
    } else {
        abx_ledger_unlock(&tenancy->ledger);
    }
    return status;
}

int abx_spend_exec(struct abx_keeper *keeper, sandbox_error *err)
{
    const struct abx_ledger *ledger = &keeper->tenancy.ledger;

    uint64_t execs = ledger->accounts->execs;
    do
        ABX_TRY(check_budgets(keeper, execs, err));
    while (!atomic_compare_exchange_weak(&ledger->accounts->execs, &execs, execs + 1));
    return 0;
}

/* A reset may have come in between. */
void abx_refund_exec(struct abx_keeper *keeper)
{
    struct abx_accounts *accounts = keeper->tenancy.ledger.accounts;
    uint64_t execs = accounts->execs;
    while (execs > 0 && !atomic_compare_exchange_weak(&accounts->execs, &execs, execs - 1))
        continue;
}

bool abx_charge_cpu(struct abx_keeper *keeper, const struct abx_processes *all)
{
    struct abx_tenancy *tenancy = &keeper->tenancy;
    if (keeper->pooling.waiting)
        return false;
    uint64_t used = abx_cpu_used(keeper, all);
    uint64_t more = used > tenancy->cpu_charged ? used - tenancy->cpu_charged : 0;
    tenancy->cpu_charged += more;
    uint64_t spent = atomic_fetch_add(&tenancy->ledger.accounts->cpu_spent, more) + more;
    return spent >= abx_ledger_limit(&tenancy->ledger, ABX_TERM_CPU_BUDGET);
}

/* The files stay, and can still be read. */
static void stop_all_commands(struct abx_keeper *keeper)
{
    int64_t since = keeper->overdrawn ?: abx_now();
    keeper->overdrawn = 0;
    for (struct abx_slot *slot = keeper->slots; slot; slot = slot->next) {
        if (!abx_has_errand(slot) && slot->busy) {
            keeper->overdrawn = keeper->guest.runtime ? since : 0; /* whose deputy may not obey */
            abx_kill_branch(keeper, slot, false);
        } else if (abx_has_errand(slot) && slot->errand.action == ABX_RUN &&
                   !slot->errand.verdict) {
            slot->errand.limits_hit |= SANDBOX_LIMIT_TENANT_CPU_BUDGET;
            abx_condemn(keeper, slot, SANDBOX_REASON_CPU_TIME);
        }
    }
    if (keeper->overdrawn && abx_now() - since >= abx_last_grace(keeper))
        abx_end_sandbox(keeper, SANDBOX_ERR_LOST, "kill",
                        "a daemon wouldn't die, so the whole sandbox was killed");
}

void abx_enforce_cpu_budget(struct abx_keeper *keeper, const struct abx_processes *all)
{
    if (abx_charge_cpu(keeper, all))
        stop_all_commands(keeper);
    else
        keeper->overdrawn = 0;
}

void abx_vacate_seat(struct abx_keeper *keeper)
{
    abx_ledger_leave_seat(&keeper->tenancy.ledger);
}

/* One who has a seat may not have made its own cgroup yet. */
void abx_leave_tenant(struct abx_keeper *keeper)
{
    struct abx_tenancy *tenancy = &keeper->tenancy;

    abx_tenant_cgroup_release(&tenancy->home);
    if (abx_ledger_lock(&tenancy->ledger) == 0 &&
        (abx_ledger_count_seats(&tenancy->ledger, 1) == 0 ||
         memcmp(&tenancy->place, &tenancy->ledger.accounts->place, sizeof tenancy->place) != 0))
        abx_tenant_cgroup_remove(&tenancy->place);
    abx_ledger_close(&tenancy->ledger);
}
