/* A project on the host, for the tests of cow mounts. */
#pragma once

#include "support.h"

#define SELECT(...) (&(sandbox_selection){.size = sizeof(sandbox_selection), __VA_ARGS__})

/* Runs a script in the test's folder "project", which it makes first, and returns the output. */
const char *in_project(const char *script);

/* A sandbox that has it as a cow mount at /workspace. */
const char *project_mount(void);
sandbox *cow_box(const sandbox_options *options);

/* Runs a script that must succeed, and takes the changes so far. */
sandbox_changes *changes_after(sandbox *box, const char *script);
sandbox_changes *saved_changes(const char *folder);

/* A line for each: kind, state or hazard, and path. */
const char *listed(const sandbox_changes *changes);
const char *patch_of(sandbox_changes *changes, const sandbox_selection *selection);
