/* A sandbox_reply that answers no request. */
#pragma once

#include <agentbox.h>

#include "base/buffer.h"

/* Takes the bytes, unless it returns NULL for want of memory. */
sandbox_reply *abx_reply_of(struct abx_buffer *bytes);
