/*
 * Finding a home among systemd's units, since on v2 the cgroup that the caller lives in can't be
 * one. Neither way leads out from under a memory or CPU limit that is set on the caller.
 *
 * `own` is the path of this process's cgroup. Failure is -1 with errno.
 */
#pragma once

/* The cgroup of a delegated unit, if this process is in a leaf of it. */
int abx_open_delegated_unit(const char *own);

/* From a login, moves this process alone to a new delegated scope. */
int abx_enter_new_scope(const char *own);
