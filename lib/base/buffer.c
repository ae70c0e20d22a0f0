#include "base/buffer.h"

#include <stdint.h>
#include <string.h>

bool abx_buffer_reserve(struct abx_buffer *buffer, size_t extra)
{
    if (buffer->data && extra <= buffer->capacity - buffer->length)
        return true;
    if (extra > SIZE_MAX / 4 - buffer->length)
        return false;
    size_t capacity = ABX_MAX(buffer->length + extra, buffer->capacity * 2 + 256);
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool abx_buffer_add(struct abx_buffer *buffer, const void *data, size_t length)
{
    if (!abx_buffer_reserve(buffer, length))
        return false;
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    return true;
}

void abx_buffer_free(struct abx_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct abx_buffer){0};
}
