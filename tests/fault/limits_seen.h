/* The limits of a guest's cgroups and of its tenant's, as read from outside. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Roughly, each is 1 if it is set and 0 if not. */
void read_cgroup_limits(pid_t guest, bool roughly, char *limits, size_t size);
