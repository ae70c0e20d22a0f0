/*
 * What gives a sandbox a kernel of its own. A runtime runs in the machine room: a sandbox of the
 * namespaces level that holds the host's programs, and the guest's whole tree in one folder.
 */
#pragma once

#include "wire/messages.h"

/* Places in the machine room. */
#define ABX_ROOM_GUEST "/guest" /* the guest's tree, which enforces what is read-only */
#define ABX_ROOM_TMP "/tmp"     /* writable, and out of the guest's sight */

struct abx_runtime {
    const char *name;
    const char *const *programs; /* where it may be installed, in order; ends with NULL */
    const char *how_to_get;      /* completes "NAME isn't installed: " */
    const char *device;          /* of the host's that it needs, or NULL */
    /* It makes namespaces and mounts of its own, so it starts as root of a user namespace, and
     * without our Landlock rules and filter. */
    bool confines_itself;
    /* What it may use on top of what the guest may, for these limits. */
    uint64_t (*extra_memory)(const struct abx_limits *limits);
    uint64_t (*tasks)(const struct abx_limits *limits);
    /*
     * Becomes `program`, and has it start a copy of the file `helper` as the first process of the
     * new kernel. Standard input is the trunk, a stream socket that must lead to that process, and
     * standard error is shown if it fails to start. Returns only on failure, with errno set.
     */
    void (*become)(const char *program, const struct abx_policy *policy, int helper);
};

extern const struct abx_runtime abx_runsc, abx_qemu, abx_qemu_emulated;

/* NULL for a level that has none. */
static inline const struct abx_runtime *abx_runtime_of(uint32_t isolation)
{
    return isolation == SANDBOX_ISOLATION_GVISOR     ? &abx_runsc
           : isolation == SANDBOX_ISOLATION_MICROVM  ? &abx_qemu
           : isolation == SANDBOX_ISOLATION_EMULATED ? &abx_qemu_emulated
                                                     : NULL;
}
