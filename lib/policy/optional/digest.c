#include "policy/optional/digest.h"

#include <string.h>

void abx_hasher_start(struct abx_hasher *hasher)
{
    hasher->length = 0;
    SHA256Init(&hasher->context);
}

void abx_hasher_add(struct abx_hasher *hasher, const void *data, size_t length)
{
    hasher->length += length;
    SHA256Update(&hasher->context, data, length);
}

struct abx_digest abx_digest_so_far(struct abx_hasher hasher)
{
    struct abx_digest digest = {.length = hasher.length};
    SHA256Final(digest.bytes, &hasher.context);
    return digest;
}

struct abx_digest abx_digest_of_strings(const char *const *strings)
{
    struct abx_hasher hasher;
    abx_hasher_start(&hasher);
    for (; *strings; strings++)
        abx_hasher_add(&hasher, *strings, strlen(*strings) + 1);
    return abx_digest_so_far(hasher);
}
