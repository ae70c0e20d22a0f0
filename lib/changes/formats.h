/* The two ways in which a patch gives a file's content. They return false when memory runs out. */
#pragma once

#include "base/buffer.h"

/* The hunks of a unified diff. However the texts are made, the work is bounded. */
bool abx_add_hunks(struct abx_buffer *patch, const struct abx_buffer *old,
                   const struct abx_buffer *new);

/* git's "literal" form of a binary file. */
bool abx_add_literal(struct abx_buffer *patch, const struct abx_buffer *new);

__attribute__((format(printf, 2, 3))) bool abx_add_line(struct abx_buffer *patch,
                                                        const char *format, ...);
