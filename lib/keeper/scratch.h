/* How full the guest's scratch space is. A tmpfs knows; the landlock level's folder has to be
 * walked. */
#pragma once

#include "keeper/guest.h"

/* The bytes in scratch files, and which of the scratch limits are reached. */
uint64_t abx_scratch_used(const struct abx_guest *guest);
uint64_t abx_scratch_limits_hit(const struct abx_guest *guest);

/*
 * Walks the private folder until `deadline`, for the two above. `nameless` is the bytes of files
 * that are only held open. Returns whether a part is past its limit, and has grown since the last
 * walk.
 */
bool abx_scratch_survey(struct abx_guest *guest, uint64_t nameless, int64_t deadline);

/* Each command can overshoot before it is seen. Whether they have gone too far, or too deep to be
 * seen. */
bool abx_scratch_is_out_of_hand(const struct abx_guest *guest);
