/* The command that starts an interpreter at the wasm level: Node, with lib/interpreter/pyodide.js.
 */
#pragma once

#include "policy/policy.h"

/* Adds its arguments and its environment. False if memory runs out. */
bool abx_pack_pyodide(struct abx_buffer *strings, const struct abx_outlook *outlook);
