/* The server name in a TLS ClientHello (RFC 8446, 4.1.2, and RFC 6066, 3). Nothing is decrypted. */
#include <string.h>

#include "proxy/inspect.h"

enum {
    SERVER_NAME = 0,
    VERSION_AND_RANDOM = 34,
    MAX_RECORDS = 64,
    LONGEST_HELLO = 32 << 10,
};

/* Once it has run short, it stays so and yields nothing. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool short_of_bytes;
};

static struct reader take(struct reader *from, size_t length)
{
    from->short_of_bytes |= length > from->left;
    if (from->short_of_bytes) {
        from->left = 0;
        return *from;
    }
    struct reader part = {from->at, length, false};
    from->at += length;
    from->left -= length;
    return part;
}

static size_t take_number(struct reader *from, size_t width)
{
    struct reader digits = take(from, width);
    size_t value = 0;
    for (size_t i = 0; i < digits.left; i++)
        value = value << 8 | digits.at[i];
    return value;
}

static struct reader take_vector(struct reader *from, size_t width)
{
    return take(from, take_number(from, width));
}

/* With two names, the proxy and the server might each believe a different one. */
static void judge_hello(struct abx_inspection *inspection, struct reader hello)
{
    struct reader name = {(const uint8_t *)"", 0, false};
    unsigned names = 0;
    bool sound = true;
    take(&hello, VERSION_AND_RANDOM);
    take_vector(&hello, 1); /* the session */
    take_vector(&hello, 2); /* ciphers */
    take_vector(&hello, 1); /* compression */
    struct reader extensions = hello.left > 0 ? take_vector(&hello, 2) : hello;
    while (extensions.left > 0) {
        size_t type = take_number(&extensions, 2);
        struct reader body = take_vector(&extensions, 2);
        if (type != SERVER_NAME)
            continue;
        struct reader list = take_vector(&body, 2);
        sound &= take_number(&list, 1) == 0 && ++names == 1;
        name = take_vector(&list, 2);
        sound &= !list.short_of_bytes && list.left == 0 && body.left == 0;
    }
    if (!sound || extensions.short_of_bytes || hello.left > 0 || memchr(name.at, ':', name.left))
        inspection->cause = ABX_BAD_PROTOCOL;
    else
        abx_check_claim(inspection, (const char *)name.at, name.left);
    inspection->phase = ABX_OPAQUE;
}

/* A hello may be split over many records, and its name over two. */
size_t abx_inspect_hello(struct abx_inspection *inspection, const uint8_t *data, size_t length)
{
    uint8_t joined[LONGEST_HELLO];
    struct reader stream = {data, length, false};
    size_t used = 0;
    for (int records = 0; records < MAX_RECORDS; records++) {
        size_t type = take_number(&stream, 1);
        take(&stream, 2);
        struct reader record = take_vector(&stream, 2);
        if (stream.short_of_bytes)
            return 0;
        if (type != ABX_TLS_HANDSHAKE || record.left == 0 || record.left > sizeof joined - used)
            break;
        memcpy(joined + used, record.at, record.left);
        used += record.left;

        struct reader message = {joined + 1, used - 1, false};
        struct reader hello = take_vector(&message, 3);
        if (joined[0] != ABX_TLS_CLIENT_HELLO || message.left > 0)
            break;
        if (!message.short_of_bytes) {
            judge_hello(inspection, hello);
            return length - stream.left;
        }
    }
    inspection->cause = ABX_BAD_PROTOCOL;
    return 0;
}
