/*
 * What is kept beside an image's files: their length in decimal, the working folder, and then each
 * NAME=VALUE, all with their NULs. The unpacker composes it, so nothing in it is taken on trust.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    ABX_LARGEST_RECORD = 72 << 10
};

struct abx_image_record {
    uint64_t length;
    int64_t stored_ns;
    const char *folder;
    const char *environment;
    size_t environment_length;
};

/* Returns the next string of `*data` and moves past it, or NULL if no NUL comes before `end`. */
const char *abx_next_string(const char **data, const char *end);

/* The record points into `data`. */
bool abx_parse_record(struct abx_image_record *record, const char *data, size_t length);

/* Both take the image's folder, and fail with -1 and errno. The record points into `bytes`. */
int abx_load_record(int image, struct abx_image_record *record, struct abx_buffer *bytes);
int abx_save_record(int image, const char *data, size_t length);
