/* Keeps the first and the last half of a stream, in bounded memory. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

struct abx_capture {
    struct abx_buffer kept; /* once it holds `limit` bytes, its second half is a ring */
    uint64_t limit, total;
    bool tail_only; /* then all of it is the ring */
};

/* False if memory runs out. */
bool abx_capture_add(struct abx_capture *capture, const char *data, size_t length);

/* Puts the bytes in order and ends them with a NUL, once. The capture still owns them. */
void abx_capture_finish(struct abx_capture *capture, sandbox_output *output);
