/* SHA-256, by libmd, which the build links in under these names. */
#pragma once

#define SHA256Init abx_SHA256Init
#define SHA256Update abx_SHA256Update
#define SHA256Final abx_SHA256Final

#include <sha2.h>

#include "wire/messages.h"

struct abx_hasher {
    SHA2_CTX context;
    uint64_t length;
};

void abx_hasher_start(struct abx_hasher *hasher);
void abx_hasher_add(struct abx_hasher *hasher, const void *data, size_t length);

/* Of all so far. More may be added afterwards. */
struct abx_digest abx_digest_so_far(struct abx_hasher hasher);

/* Of each string with its NUL. `strings` ends with NULL. */
struct abx_digest abx_digest_of_strings(const char *const *strings);
