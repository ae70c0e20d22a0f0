/* Measuring a sandbox's memory without a cgroup. */
#pragma once

#include "base/processes.h"
#include "keeper/guest.h"

/*
 * The bytes in nameless files that the guest holds open, of those whose path began with `prefix`.
 * It is slow, at a call for each descriptor, so it stops at `deadline`. This and the next also
 * weigh each process.
 */
uint64_t abx_in_open_files(const struct abx_guest *guest, struct abx_processes *all,
                           const char *prefix, int64_t deadline);

/* Counts shared pages once when that could matter, which is above `roughly_below`. */
uint64_t abx_memory_used(const struct abx_guest *guest, struct abx_processes *all,
                         uint64_t in_open_files, uint64_t roughly_below);
