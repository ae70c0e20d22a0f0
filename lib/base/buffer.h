/* A growing array of bytes. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

#define ABX_AUTO_BUFFER ABX_CLEANUP(abx_buffer_free) struct abx_buffer

struct abx_buffer {
    char *data;
    size_t length, capacity;
};

/* Both return false when memory runs out, and leave the buffer as it was. */
bool abx_buffer_reserve(struct abx_buffer *buffer, size_t extra);
bool abx_buffer_add(struct abx_buffer *buffer, const void *data, size_t length);

void abx_buffer_free(struct abx_buffer *buffer);
