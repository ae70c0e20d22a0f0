/* A zlib stream of stored blocks (RFC 1950 and 1951), in lines of git's base 85. */
#include <stdint.h>

#include "changes/formats.h"

enum {
    LINE_BYTES = 52,
    LARGEST_BLOCK = 0xffff,
    ADLER_BASE = 65521,
};

struct encoder {
    struct abx_buffer *patch;
    uint8_t bytes[LINE_BYTES];
    size_t count;
    bool whole;
};

static void end_line(struct encoder *encoder)
{
    static const char digits[] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    char line[2 + LINE_BYTES / 4 * 5] = {digits[9 + encoder->count]}; /* A is 1, and z is 52 */
    size_t length = 1;
    for (size_t at = 0; at < encoder->count; at += 4, length += 5) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++)
            group = group << 8 | (i < encoder->count ? encoder->bytes[i] : 0);
        for (size_t i = 5; i-- > 0; group /= 85)
            line[length + i] = digits[group % 85];
    }
    line[length++] = '\n';
    encoder->whole &= encoder->count == 0 || abx_buffer_add(encoder->patch, line, length);
    encoder->count = 0;
}

static void put(struct encoder *encoder, size_t byte)
{
    encoder->bytes[encoder->count++] = (uint8_t)byte;
    if (encoder->count == LINE_BYTES)
        end_line(encoder);
}

static void start_block(struct encoder *encoder, size_t left)
{
    size_t length = ABX_MIN(left, LARGEST_BLOCK);
    const size_t head[] = {length == left, length, length >> 8, ~length, ~length >> 8};
    for (size_t i = 0; i < ABX_COUNT(head); i++)
        put(encoder, head[i]);
}

bool abx_add_literal(struct abx_buffer *patch, const struct abx_buffer *new)
{
    struct encoder encoder = {patch,
                              {0x78, 0x01},
                              2,
                              abx_add_line(patch, "GIT binary patch\nliteral %zu\n", new->length)};
    uint32_t low = 1;
    uint32_t high = 0;
    start_block(&encoder, new->length);
    for (size_t at = 0; at < new->length; at++) {
        if (at > 0 && at % LARGEST_BLOCK == 0)
            start_block(&encoder, new->length - at);
        put(&encoder, (uint8_t) new->data[at]);
        low = (low + (uint8_t) new->data[at]) % ADLER_BASE;
        high = (high + low) % ADLER_BASE;
    }
    for (int shift = 24; shift >= 0; shift -= 8)
        put(&encoder, (high << 16 | low) >> shift);
    end_line(&encoder);
    return encoder.whole && abx_add_line(patch, "\n");
}
