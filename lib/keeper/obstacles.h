/* Why this machine withholds namespaces. The kernel says only EPERM, EACCES or ENOSPC. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

/*
 * If `err` is such a refusal, rewrites it with the cause and the fix, and with `way_out` also names
 * the other level. Returns its kind.
 */
int abx_name_obstacle(sandbox_error *err, bool way_out);

/* Whether the same failure would come every time, unlike an init that was killed as it started. */
bool abx_is_lasting(const sandbox_error *err);
