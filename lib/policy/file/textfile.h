/* A small text file that a person wrote, on any system. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

enum {
    ABX_LARGEST_TEXT_FILE = 1 << 20
};

/* Gives UTF-8 that ends at its only NUL. A pipe gets a second to reach its end. */
int abx_read_text_file(struct abx_buffer *text, const char *path, sandbox_error *err);

/* Reports errno as the reason why `path` can't be read. */
int abx_refuse_text_file(const char *path, sandbox_error *err);
