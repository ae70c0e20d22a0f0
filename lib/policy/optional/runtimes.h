/* Finding the wasm level's runtimes on the host. Nothing that is found is loaded or run. */
#pragma once

#include <agentbox.h>
#include <limits.h>
#include <stdbool.h>

enum abx_wasm_part {
    ABX_PART_WASMTIME,
    ABX_PART_NODE,
    ABX_PART_PYODIDE,
    ABX_PARTS,
};

/*
 * Writes its path, with any links still in it, or fails with how to get it. `data_folder` may be
 * empty. Pyodide's is a folder, and the others' are files.
 */
int abx_find_runtime(enum abx_wasm_part part, const char *data_folder, char path[PATH_MAX],
                     sandbox_error *err);
