/* The limits of a guest's cgroups and of its tenant's, as read from outside. */
#pragma once

#include <sys/types.h>

void read_cgroup_limits(pid_t guest, char *limits, size_t size);
