/* Where an image comes from: a registry, or a path on this machine. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "image/reference.h"

struct abx_origin {
    char name[ABX_IMAGE_NAME_SIZE]; /* the reference; or the real path and `wanted`, escaped */
    char path[PATH_MAX];            /* empty for a registry */
    const char *wanted;             /* what followed the path and a colon, or empty */
    uint64_t stamp;                 /* changes when the source does */
    bool plain;                     /* a folder that is no OCI layout */
};

/* Both borrow `given`. */
int abx_origin_in_registry(struct abx_origin *origin, const char *given, sandbox_error *err);
int abx_origin_at_path(struct abx_origin *origin, const char *given, sandbox_error *err);
