/* Choosing who dies when memory is short. */
#pragma once

#include "base/processes.h"

/*
 * Kills the heaviest processes until `excess` is covered: those under the runner `newest` if they
 * suffice. Returns how many.
 */
uint64_t abx_shed_memory(const struct abx_view *view, struct abx_processes *all, int newest,
                         uint64_t excess);

/*
 * Steers the kernel's OOM killer the same way, and away from the helpers. Returns whether it
 * reached a process of the newest command.
 */
bool abx_rank_victims(const struct abx_view *view, int runner_score,
                      const struct abx_processes *all, int newest);
