/* Describing stored images. */
#pragma once

#include "image/names.h"

/* Needs the store's lock. */
int abx_list_image(sandbox_catalog *catalog, int store, const struct abx_name *name,
                   sandbox_error *err);
