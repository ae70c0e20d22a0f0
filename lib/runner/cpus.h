/*
 * Runtimes start a thread for each CPU that they may run on. So a command is pinned to as many as
 * `cpus` pays for, and doesn't start 64 threads to share the time of one.
 */
#pragma once

#include <sched.h>

#include "wire/messages.h"

/* How many CPUs the guest is shown. */
int abx_cpu_count(const struct abx_limits *limits);

/* Picks them, starting with the one that the kernel has just chosen for the caller. */
bool abx_choose_cpus(const struct abx_limits *limits, cpu_set_t *chosen);
