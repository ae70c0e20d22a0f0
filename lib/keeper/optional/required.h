/* The option `require`. */
#pragma once

#include "keeper/guest.h"

/* Names the first layer that is absent, and what it needs. */
int abx_check_required(const struct abx_guest *guest, sandbox_error *err);
