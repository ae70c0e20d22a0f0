/*
 * The read-only part of a plain tree, built once, for sandboxes to copy. No guest ever enters it,
 * and none can change what its copy shares with it.
 */
#pragma once

#include <sys/types.h>

/* A mount namespace that holds the read-only part of a plain tree, and a user namespace to start
 * beneath: for an ordinary user the one that owns those mounts, and in a pool the template's. */
struct abx_mold {
    int mounts, users; /* or -1 */
};

/* Returns the child that builds it, or -1. The mold will arrive on `*socket`. `users` is the user
 * namespace that an ordinary user's belongs to, or -1 for a new one. */
pid_t abx_mold_order(int *socket, int users);
void abx_mold_drop(int *socket, struct abx_mold *mold);

/* Closes the socket. If there is no mold to be had here, `mold` stays as it was. */
void abx_mold_collect(int *socket, struct abx_mold *mold);

enum abx_change {
    ABX_NO_CHANGE,
    ABX_OTHER_MOUNTS, /* which a copy of the host's whole tree misses, but a mold never had */
    ABX_SYSTEM,       /* a folder or mount that every guest is shown */
};

/* What has changed on the host since the last call. The first says everything. */
enum abx_change abx_host_change(void);
