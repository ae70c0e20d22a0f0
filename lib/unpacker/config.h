/* What is taken from an image's config. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "unpacker/manifest.h"

struct abx_config {
    struct abx_sum layers[ABX_MOST_LAYERS]; /* of each one uncompressed */
    char folder[PATH_MAX];                  /* absolute, or empty */
    struct abx_buffer environment;          /* NAME=VALUE, each with its NUL */
};

/* It also fills in the digest of the manifest's `config`, which is the image's id. */
int abx_read_config(struct abx_config *config, struct abx_manifest *manifest, int folder,
                    sandbox_error *err);
