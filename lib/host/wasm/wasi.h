/* Starting a command at the wasm level, where it is a WASI module that lib/wasi runs. */
#pragma once

#include "host/job.h"

/* In place of abx_job_start. It waits while the module is read, but not while it is compiled. */
int abx_start_module(sandbox *box, sandbox_job *job, const struct abx_buffer *strings,
                     sandbox_error *err);
