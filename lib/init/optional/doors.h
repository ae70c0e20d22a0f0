/* What a fork of a pool's template enters a sandbox by. */
#pragma once

#include "confine/confine.h"
#include "wire/channel.h"

/* Returns 0, or -1 with errno set. */
int abx_open_doors(struct abx_fds *doors, const struct abx_confinement *plan);
