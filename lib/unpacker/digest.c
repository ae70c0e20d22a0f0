#include "unpacker/digest.h"

#include <string.h>

#include "base/cleanup.h"

enum {
    PREFIX = sizeof ABX_ALGORITHM - 1,
    DIGITS = 2 * SHA256_DIGEST_LENGTH,
};

bool abx_is_sum(const char *text)
{
    return strncmp(text, ABX_ALGORITHM, PREFIX) == 0 &&
           strspn(text + PREFIX, "0123456789abcdef") == DIGITS && !text[PREFIX + DIGITS];
}

struct abx_sum abx_finish_sum(SHA2_CTX *context)
{
    struct abx_sum sum = {ABX_ALGORITHM};
    SHA256End(context, sum.text + PREFIX);
    return sum;
}

struct abx_sum abx_sum_of(const void *data, size_t length)
{
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, data, length);
    return abx_finish_sum(&context);
}

int abx_sum_of_file(int file, off_t length, struct abx_sum *sum)
{
    uint8_t block[1 << 16];
    SHA2_CTX context;
    SHA256Init(&context);
    for (off_t at = 0, got = 1; at < length && got > 0; at += got) {
        got = pread(file, block, ABX_MIN(sizeof block, (size_t)(length - at)), at);
        if (got < 0)
            return -1;
        SHA256Update(&context, block, (size_t)got);
    }
    *sum = abx_finish_sum(&context);
    return 0;
}
