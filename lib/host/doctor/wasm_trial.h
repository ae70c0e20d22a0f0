/* The diagnosis's trial of the wasm level, which has two runtimes and may lack one. */
#pragma once

#include <agentbox.h>
#include <stdbool.h>

/*
 * Runs a module in `box`, which then caches no more. A cell takes seconds, so one is run only if
 * the trial is `thorough`, or no module can be. On success `err` says what is missing, or is empty.
 */
int abx_try_wasm(sandbox *box, bool thorough, sandbox_error *err);
