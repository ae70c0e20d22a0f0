/* Reading and resetting what a tenant has spent. */
#include "base/clock.h"
#include "base/sized.h"
#include "ledger/folder.h"
#include "ledger/ledger.h"
#include "store/folder.h"

#define AUTO_LEDGER ABX_CLEANUP(abx_ledger_close) struct abx_ledger

static int open_ledger(struct abx_ledger *ledger, const sandbox_store *given,
                       sandbox_tenant_usage *usage, sandbox_error *err)
{
    char folder[PATH_MAX];
    sandbox_store store;
    ABX_TRY(abx_read_store(&store, given, err));
    ABX_TRY(abx_check_tenant_name(store.tenant, err));
    ABX_TRY(abx_find_state_folder(folder, store.state_folder, false, err));
    ABX_TRY(abx_ledger_open(ledger, folder, store.tenant, 0, err));
    int64_t seats = abx_ledger_count_seats(ledger, SANDBOX_UNLIMITED);
    if (seats < 0)
        return abx_fail_errno(err, "tenant", "count the sandboxes of tenant %s", store.tenant);
    usage->sandboxes = (uint64_t)seats;
    return 0;
}

static int report(sandbox_tenant_usage *usage, const sandbox_tenant_usage *ours, sandbox_error *err)
{
    return abx_write_sized(usage, ours, sizeof *ours, "sandbox_tenant_usage", err);
}

int sandbox_tenant_get_usage(const sandbox_store *store, sandbox_tenant_usage *usage,
                             sandbox_error *err)
{
    AUTO_LEDGER ledger = {0};
    sandbox_tenant_usage ours = {0};
    ABX_TRY(open_ledger(&ledger, store, &ours, err));
    ours.execs = ledger.accounts->execs;
    ours.cpu_time = abx_to_seconds((int64_t)ledger.accounts->cpu_spent);
    return report(usage, &ours, err);
}

int sandbox_tenant_reset(const sandbox_store *store, sandbox_tenant_usage *usage,
                         sandbox_error *err)
{
    AUTO_LEDGER ledger = {0};
    sandbox_tenant_usage ours = {0};
    ABX_TRY(open_ledger(&ledger, store, &ours, err));
    if (usage) /* one that can't be filled is refused before anything is wiped out */
        ABX_TRY(report(usage, &ours, err));
    ours.execs = atomic_exchange(&ledger.accounts->execs, 0);
    ours.cpu_time = abx_to_seconds((int64_t)atomic_exchange(&ledger.accounts->cpu_spent, 0));
    return usage ? report(usage, &ours, err) : 0;
}
