/* The guest's environment, kept packed as in wire/strings.h. None of it comes from the host's. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

/* `first` is put at the head of PATH: folders, each followed by a colon. */
int abx_default_environment(struct abx_buffer *out, const char *first, sandbox_error *err);

/* Appends `base` to `out` with `changes`, which may be NULL, applied. The last change wins. */
int abx_merge_environment(struct abx_buffer *out, const struct abx_buffer *base,
                          const char *const *changes, sandbox_error *err);

/* The kernel's bound on one argument or variable, its NUL included. */
size_t abx_longest_string(void);
