/* Locking a process, and all that descends from it, out of everything but its tree. */
#pragma once

#include "wire/messages.h"

struct abx_confinement {
    int writable[ABX_MAX_MOUNTS + 8]; /* folders and files */
    size_t writable_count;
    bool host_folders;  /* some folder of the host's is mounted */
    bool host_writable; /* the guest can write to something of the host's */

    /* Filled in: */
    uint64_t layers;
    uint32_t landlock_abi;
};

int abx_lock_down(struct abx_confinement *plan, sandbox_error *err);

/* The step in landlock.c. Where the kernel has no Landlock, it leaves the layer unreported. */
int abx_restrict_filesystem(struct abx_confinement *plan, sandbox_error *err);
