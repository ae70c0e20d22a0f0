/* How the host starts lib/wasi's program, which runs a WASI module inside a sandbox. */
#pragma once

#include "wire/messages.h"

/* Where a sandbox of the wasm level has its runtimes. No module is shown this folder. */
#define ABX_RUNTIMES "/.wasm"
#define ABX_WASMTIME ABX_RUNTIMES "/libwasmtime.so"
#define ABX_NODE ABX_RUNTIMES "/node"
#define ABX_PYODIDE ABX_RUNTIMES "/pyodide"

/*
 * To run a module, its arguments are the number of folders and the number of the module's
 * arguments, and then the folders and those arguments. The module's variables are in its
 * environment with MODULE_ before each name, so that none of them steers the loader or Wasmtime.
 * To compile one, it has no arguments.
 */
#define ABX_WASI_PROGRAM "agentbox-wasi"

/* Each folder's path follows one of these. */
#define ABX_FOLDER_WRITABLE 'w' /* at least in part */
#define ABX_FOLDER_READ_ONLY 'r'

/* Its attachments: memory files, whose contents count only once they are sealed. */
enum abx_wasi_file {
    ABX_WASI_SELF = ABX_FIRST_ATTACHMENT,
    ABX_WASI_MODULE,
    ABX_WASI_CODE, /* the compiled module. A compiler holds its flock until it has done */
    ABX_WASI_COPY, /* for a compiler: the same again, in a file that no guest has had */
};
