/* The unpacker's errors. The host puts the image's name before each. */
#pragma once

#include "base/error.h"

#define ABX_STEP "image"

/* The image is at fault. */
#define abx_reject(err, ...) abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, ABX_STEP, __VA_ARGS__)
#define abx_too_large(err, ...) abx_fail(err, SANDBOX_ERR_FILE, EFBIG, ABX_STEP, __VA_ARGS__)
