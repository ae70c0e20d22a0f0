/*
 * Compiling a module for the cache. Code that a guest could have touched must never get there, so
 * it is made in a fresh sandbox that holds nothing but the module. The host files the code under
 * bytes that it has read itself: a module that subverts the compiler spoils only its own.
 */
#pragma once

#include "host/job.h"
#include "policy/optional/wasm.h"

struct abx_code_key {
    char text[65];
};

/* Of the module, library and processor, and of the tenant, or a hit would tell what others ran. */
struct abx_code_key abx_code_key_of(const struct abx_wasm *wasm, const sandbox_reply *module);

/*
 * Makes the sandbox, with the limits of the one that `command` is for, and takes `*store`. NULL if
 * that fails, and then the command compiles for itself.
 */
struct abx_compilation *abx_prepare_compilation(const sandbox *box, const sandbox_job *command,
                                                int *store, const struct abx_code_key *key);

/* Starts it, without waiting. `files` are the first three of wire/wasi.h. Forks must be held. */
void abx_start_compilation(struct abx_compilation *compilation, const struct abx_fds *files);

/* Stores the code if it is complete, and ends the sandbox in any case. NULL is ignored. */
void abx_end_compilation(struct abx_compilation *compilation);
