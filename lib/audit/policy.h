/* A sandbox's policy, as the log shows it. */
#pragma once

#include "audit/log.h"

/*
 * Adds "policy" to a begun record and logs it. Mounts and hosts that don't fit follow in further
 * records. `terms` are the tenant's, or NULL. Returns as abx_log_add.
 */
bool abx_log_policy(struct abx_log *log, struct abx_record *record, const struct abx_policy *policy,
                    const uint64_t *terms);
