/* The strings of a policy. */
#pragma once

#include "wire/messages.h"

int abx_add_text(struct abx_policy *policy, const char *text, uint32_t *offset, sandbox_error *err);
