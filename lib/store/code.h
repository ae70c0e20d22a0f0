/*
 * The cache of compiled WASI modules. Loading an entry runs it, so only the host writes here. An
 * entry is a module and then its code. A key must tell the module's length, but needn't be unique.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ABX_CODE_STORE "wasm-cache-1"

/* Returns the cache's folder, made if need be, or a negative number. */
int abx_open_code_store(const char *data_folder);

/* Returns whether it has copied this very module's code to `file`. That counts as a use. */
bool abx_recall_code(int store, const char *key, const void *module, size_t length, int file);

/* Stores a copy of two files, and evicts what was used longest ago. A failure only costs a miss. */
void abx_keep_code(int store, const char *key, int module, int code);
