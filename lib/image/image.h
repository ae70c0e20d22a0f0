/* Finding the root that the `image` option names. */
#pragma once

#include <agentbox.h>
#include <limits.h>

#include "base/buffer.h"

struct abx_image {
    int root;    /* a folder, in which any user can read a stored image's files */
    int lock;    /* keeps the files from being removed while it is open; -1 for a plain folder */
    char id[72]; /* "sha256:...", or empty for a plain folder */
    char folder[PATH_MAX];         /* where its commands start, or empty */
    struct abx_buffer environment; /* NAME=VALUE, each with its NUL */
};

/* Pulls or imports it first, if need be. Whatever it returns, abx_image_close must follow. */
int abx_open_image(struct abx_image *image, const char *given, const char *data_folder,
                   bool may_pull, sandbox_error *err);
void abx_image_close(struct abx_image *image);
