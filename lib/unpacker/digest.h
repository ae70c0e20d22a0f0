/* Digests as images write them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <sha2.h>

#define ABX_ALGORITHM "sha256:"

struct abx_sum {
    char text[72];
};

bool abx_is_sum(const char *text);
struct abx_sum abx_finish_sum(SHA2_CTX *context);
struct abx_sum abx_sum_of(const void *data, size_t length);

/* Of the first `length` bytes, or as many as there are. -1 with errno set. */
int abx_sum_of_file(int file, off_t length, struct abx_sum *sum);
