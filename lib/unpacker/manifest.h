/* Choosing one image from an OCI layout or from what `docker save` wrote. */
#pragma once

#include "unpacker/blob.h"

enum {
    ABX_MOST_LAYERS = 256
};

struct abx_manifest {
    char name[512]; /* the one that it carries, or empty */
    struct abx_blob config;
    struct abx_blob layers[ABX_MOST_LAYERS];
    size_t layer_count;
};

/* `wanted` is the name or tag of one among several, or empty. */
int abx_read_manifest(struct abx_manifest *manifest, int folder, const char *wanted,
                      sandbox_error *err);

/* `platform` has an "os" and an "architecture", as a config does. */
int abx_check_platform(const json_t *platform, sandbox_error *err);
