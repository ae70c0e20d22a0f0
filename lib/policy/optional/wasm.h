/* What the wasm level adds to a policy, and what the host keeps for its commands and cells. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "wire/messages.h"

/* It holds no pointer, so that it can be copied. A string that isn't set is empty. */
struct abx_wasm {
    sandbox_error no_modules, no_cells; /* why, if `kind` isn't 0 */
    char library[PATH_MAX];             /* Wasmtime's, on the host */
    uint64_t edition[5];        /* tells that file from any other, and from itself changed */
    char node[PATH_MAX];        /* in the sandbox */
    char data_folder[PATH_MAX]; /* without one, nothing is cached */
    char tenant[NAME_MAX + 1], state_folder[PATH_MAX], cgroup_parent[PATH_MAX];
};

/*
 * Mounts the runtimes, of which one set may be missing. `folders` gets the strings that name all
 * that the guest is shown, none within another, as wire/wasi.h has them. `*wasm` is the caller's to
 * free.
 */
int abx_add_wasm(struct abx_policy *policy, struct abx_fds *sources, struct abx_wasm **wasm,
                 struct abx_buffer *folders, const sandbox_options *options, sandbox_error *err);
