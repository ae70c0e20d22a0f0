/*
 * The store's names. Each is a symbolic link that is never followed, and whose target holds all
 * there is to know, so that it is read in one call and replaced in one. Every named image also has
 * its id for a name. Failure is -1 with errno set.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "image/reference.h"

#define ABX_NAMES "names"

struct abx_name {
    char text[ABX_IMAGE_NAME_SIZE]; /* a reference, an id, or the path that it was imported from */
    char id[ABX_IMAGE_ID_SIZE];
    uint64_t stamp; /* for a path, which version of the source this was; else 0 */
};

/* A file name that stands for `text`. */
struct abx_key {
    char text[65];
};
struct abx_key abx_key_of(const char *text);

/* `text` may also be the start of an id. ENOENT if there is none, and ENOTUNIQ if several. */
int abx_find_name(int store, const char *text, struct abx_name *name);

/* These need the store's lock. The first fills `names` with `struct abx_name`. */
int abx_read_names(int store, struct abx_buffer *names);
int abx_set_name(int store, const struct abx_name *name);
int abx_drop_name(int store, const char *text);

/* The one at `index`, or NULL past the last. */
const struct abx_name *abx_nth_name(const struct abx_buffer *names, size_t index);

/* Explains the errno that a search for `text` left. */
int abx_fail_to_find(const char *text, sandbox_error *err);
