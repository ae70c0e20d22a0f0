/* The cache of compiled WASI modules. Loading an entry runs it, so only the host writes here. */
#pragma once

#include <stdbool.h>

#define ABX_CODE_STORE "wasm-cache-1"

/* Returns the cache's folder, made if need be, or a negative number. */
int abx_open_code_store(const char *data_folder);

/* Returns whether it has copied an entry to `file`. That then counts as the latest to be used. */
bool abx_recall_code(int store, const char *key, int file);

/* Stores a copy of `file`, and evicts what was used longest ago. A failure only costs a miss. */
void abx_keep_code(int store, const char *key, int file);
