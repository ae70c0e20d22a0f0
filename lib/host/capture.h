/* Keeps the first and the last half of a stream, in bounded memory. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

struct abx_capture {
    struct abx_buffer kept; /* once it holds `limit` bytes, its second half is a ring */
    uint64_t limit, total;
};

/* False if memory runs out. */
bool abx_capture_add(struct abx_capture *capture, const char *data, size_t length);

/* How many bytes from the start of `kept` will never change. */
size_t abx_capture_settled(const struct abx_capture *capture);

/* Puts the bytes in order and ends them with a NUL, once. The capture still owns them. */
void abx_capture_finish(struct abx_capture *capture, sandbox_output *output);
