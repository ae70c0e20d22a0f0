/*
 * A tenant's terms and spending, in a file that each of its keepers maps. Spending is atomic, so no
 * keeper waits for another while its guest runs. A live sandbox is a lock on one byte, which the
 * kernel takes back if the keeper dies.
 */
#pragma once

#include <stdatomic.h>

#include "wire/messages.h"

#define ABX_LEDGER_MARK "agentbox tenant1"

/* Where the tenant's cgroups are, while it has sandboxes. */
struct abx_tenant_place {
    uint32_t version, count;
    int32_t folder_of[4];
    char paths[4][768];
};

/* A stored format: docs/tenants.md. It grows only at the end, where zero must mean "not set". */
struct abx_accounts {
    char mark[sizeof ABX_LEDGER_MARK - 1];
    _Atomic uint64_t cpu_spent, execs;
    _Atomic uint64_t terms[16]; /* by enum abx_term */
    struct abx_tenant_place place;
};

struct abx_ledger {
    struct abx_accounts *accounts; /* NULL if it isn't open */
    int file;
};

int abx_check_tenant_name(const char *name, sandbox_error *err);

/* Returns with the ledger locked against all who open it. `flags` may be O_CREAT. */
int abx_ledger_open(struct abx_ledger *ledger, const char *folder, const char *tenant, int flags,
                    sandbox_error *err);
void abx_ledger_close(struct abx_ledger *ledger);

/* Failure is -1 with errno set. */
int abx_ledger_lock(const struct abx_ledger *ledger);
void abx_ledger_unlock(const struct abx_ledger *ledger);
int abx_ledger_take_seat(const struct abx_ledger *ledger, uint64_t random);
void abx_ledger_leave_seat(const struct abx_ledger *ledger);

/* Of others, counting no further than `most`. */
int64_t abx_ledger_count_seats(const struct abx_ledger *ledger, uint64_t most);

/* A cap or budget that was never set is no limit. */
static inline uint64_t abx_ledger_limit(const struct abx_ledger *ledger, enum abx_term term)
{
    return ledger->accounts->terms[term] ?: SANDBOX_UNLIMITED;
}
