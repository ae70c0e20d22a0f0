/* Bringing an image into the store. */
#pragma once

#include "image/origin.h"

/* With the default limits, under the origin's own name, unless another has just done the same. */
int abx_import_on_demand(const struct abx_origin *origin, const char *data_folder,
                         sandbox_error *err);
