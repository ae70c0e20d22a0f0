/* Measuring a sandbox's memory without a cgroup, and choosing who dies when there is too much. */
#pragma once

#include "base/processes.h"
#include "keeper/guest.h"

/* The bytes in scratch files, and which of the scratch limits are reached. */
uint64_t abx_scratch_used(const struct abx_guest *guest);
uint64_t abx_scratch_limits_hit(const struct abx_guest *guest);

/* The bytes in memory files that the guest holds open. It is slow: one call for each descriptor. */
uint64_t abx_memory_in_open_files(const struct abx_guest *guest, const struct abx_processes *all);

/* Counts shared pages once when that could matter, which is above `roughly_below`. */
uint64_t abx_memory_used(const struct abx_guest *guest, const struct abx_processes *all,
                         uint64_t in_open_files, uint64_t roughly_below);

/* The largest process of the command under the runner `newest`, or else of any. 0 if none. */
int abx_choose_victim(const struct abx_processes *all, int newest);

/*
 * Steers the kernel's OOM killer the same way, and away from the helpers. Returns whether it
 * reached a process of the newest command.
 */
bool abx_rank_victims(const struct abx_guest *guest, const struct abx_processes *all, int newest);
