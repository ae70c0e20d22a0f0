/* The cache of compiled WASI modules. Loading an entry runs it, so only the host writes here. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

#define ABX_CODE_STORE "wasm-cache-1"

/* Returns the cache's folder, made if need be, or a negative number. */
int abx_open_code_store(const char *data_folder);

/* Returns whether there is such an entry, which then counts as the latest to be used. */
bool abx_recall_code(int store, const char *key, struct abx_buffer *code);

/* Stores a copy of `file`, and evicts what was used longest ago. A failure only costs a miss. */
void abx_keep_code(int store, const char *key, int file);
