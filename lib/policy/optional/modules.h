/* The names that a caller gives the interpreter: of modules, and of tools. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

/* Adds the four strings that lib/interpreter takes as arguments. `preload` may be NULL. */
int abx_list_modules(struct abx_buffer *lists, const sandbox_options *options,
                     const char *const *preload, sandbox_error *err);

/* Those four, all empty. */
#define ABX_NO_MODULES "\0\0\0"

/* Adds one string, with a space before and after each name. `tools` may be NULL. */
int abx_list_tools(struct abx_buffer *list, const char *const *tools, sandbox_error *err);

/* One entry of `allow_imports`, `block_imports` or `preload`. */
int abx_check_module(const char *option, const char *name, sandbox_error *err);
