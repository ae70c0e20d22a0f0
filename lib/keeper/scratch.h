/* How full the guest's scratch space is. A tmpfs knows; the landlock level's folder has to be
 * walked. */
#pragma once

#include "keeper/guest.h"

/* The bytes in scratch files, and which of the scratch limits are reached. */
uint64_t abx_scratch_used(const struct abx_guest *guest);
uint64_t abx_scratch_limits_hit(const struct abx_guest *guest);
