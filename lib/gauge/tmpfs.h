/* How full scratch space in memory is. `windows` is indexed by enum abx_window. */
#pragma once

#include "wire/messages.h"

uint64_t abx_tmpfs_used(const int *windows, const struct abx_limits *limits);
uint64_t abx_tmpfs_limits_hit(const int *windows, const struct abx_limits *limits);
