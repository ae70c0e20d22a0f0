/* How full the landlock level's private folder is, which only a walk can tell. */
#pragma once

#include "keeper/guest.h"

/*
 * Walks the private folder until `deadline`. `nameless` is the bytes of files
 * that are only held open. Returns whether a part is past its limit, and has grown since the last
 * walk.
 */
bool abx_scratch_survey(struct abx_guest *guest, uint64_t nameless, int64_t deadline);

/* Each command can overshoot before it is seen. Whether they have gone too far, or too deep to be
 * seen. */
bool abx_scratch_is_out_of_hand(const struct abx_guest *guest);

uint64_t abx_folder_limits_hit(const struct abx_guest *guest);
