/* The two uses of overlayfs: a cow mount, and an image as the root. */
#pragma once

#include "init/blueprint.h"

/*
 * Covers a mount that has just been attached, and puts the cover in its place among the sources.
 * `stage` is the top of the scratch space, which no guest sees.
 */
int abx_cover_with_cow(struct abx_blueprint *blueprint, size_t index, int stage,
                       sandbox_error *err);

/* The working folder is a bare root so far. Lays it over the image, and makes that the root.
 */
int abx_swap_root_for_image(const struct abx_blueprint *blueprint, sandbox_error *err);
