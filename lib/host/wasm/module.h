/* Finding the WASI module that a command names, among the guest's files. */
#pragma once

#include "host/job.h"

/*
 * Reads `name`, or what the folders of `path` have by that name. Returns 0 with `*module` set, or
 * the errno with which the command is to fail, or the sandbox's own failure.
 */
int abx_read_module(sandbox *box, const char *name, const char *cwd, const char *path,
                    int64_t deadline, sandbox_reply **module, sandbox_error *err);
