/* Reading and resetting what a tenant has spent. */
#include "base/clock.h"
#include "ledger/folder.h"
#include "ledger/ledger.h"
#include "policy/sized.h"

#define AUTO_LEDGER ABX_CLEANUP(abx_ledger_close) struct abx_ledger

static int open_ledger(struct abx_ledger *ledger, const char *tenant, const char *state_folder,
                       sandbox_error *err)
{
    char folder[PATH_MAX];
    ABX_TRY(abx_check_tenant_name(tenant, err));
    ABX_TRY(abx_find_state_folder(folder, state_folder, false, err));
    return abx_ledger_open(ledger, folder, tenant, 0, err);
}

int sandbox_tenant_get_usage(const char *tenant, const char *state_folder,
                             sandbox_tenant_usage *usage, sandbox_error *err)
{
    AUTO_LEDGER ledger = {0};
    ABX_TRY(open_ledger(&ledger, tenant, state_folder, err));
    int64_t seats = abx_ledger_count_seats(&ledger, SANDBOX_UNLIMITED);
    if (seats < 0)
        return abx_fail_errno(err, "tenant", "count the sandboxes of tenant %s", tenant);
    sandbox_tenant_usage ours = {.sandboxes = (uint64_t)seats,
                                 .execs = ledger.accounts->execs,
                                 .cpu_time = abx_to_seconds((int64_t)ledger.accounts->cpu_spent)};
    return abx_write_sized(usage, &ours, sizeof ours, "sandbox_tenant_usage", err);
}

int sandbox_tenant_reset(const char *tenant, const char *state_folder, sandbox_error *err)
{
    AUTO_LEDGER ledger = {0};
    ABX_TRY(open_ledger(&ledger, tenant, state_folder, err));
    ledger.accounts->cpu_spent = 0;
    ledger.accounts->execs = 0;
    return 0;
}
