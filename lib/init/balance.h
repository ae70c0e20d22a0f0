/*
 * Commands are pinned to as many CPUs as the sandbox may use (runner/cpus.h), so the kernel can't
 * move them when those get crowded. This does.
 */
#pragma once

#include "base/processes.h"
#include "wire/messages.h"

/* Called a few times a second while commands run. */
void abx_balance(const struct abx_limits *limits, const struct abx_view *view);
