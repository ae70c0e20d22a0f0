#include "policy/file/textfile.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

enum {
    CHUNK = 16 << 10,
    HIGH_HALF = 0xd800,
    LOW_HALF = 0xdc00,
    HALF_BITS = 0x3ff
};

int abx_refuse_text_file(const char *path, sandbox_error *err)
{
    int errnum = errno;
    if (abx_is_shortage(errnum))
        return abx_fail_errno(err, "policy", "policy %s", path);
    return abx_fail(err, SANDBOX_ERR_POLICY, errnum, "policy", "policy %s: %s", path,
                    errnum == EISDIR ? "it is a folder, not a file" : abx_errno_text(errnum));
}

/* The poll comes first because a FIFO with no writer reads as empty, which is a valid policy. */
static int read_bytes(struct abx_buffer *bytes, const char *path, sandbox_error *err)
{
    ABX_AUTO_FD file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int64_t deadline = abx_after(ABX_SECOND);
    if (file < 0)
        return abx_refuse_text_file(path, err);
    while (bytes->length <= ABX_LARGEST_TEXT_FILE) {
        if (!abx_buffer_reserve(bytes, CHUNK))
            return abx_no_memory(err);
        int ready = abx_poll_one(file, POLLIN, deadline);
        if (ready == 0)
            return abx_fail(err, SANDBOX_ERR_POLICY, ETIMEDOUT, "policy",
                            "policy %s: this FIFO or device didn't end within a second; give a "
                            "regular file",
                            path);
        ssize_t length = ready < 0 ? -1 : read(file, bytes->data + bytes->length, CHUNK);
        if (length == 0)
            return 0;
        if (length > 0)
            bytes->length += (size_t)length;
        else if (errno != EINTR && (errno != EAGAIN || abx_now() >= deadline))
            return abx_refuse_text_file(path, err);
    }
    return abx_fail(err, SANDBOX_ERR_POLICY, EFBIG, "policy",
                    "policy %s: it is larger than the most, 1MiB", path);
}

static bool add_character(struct abx_buffer *text, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned char bytes[4];
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = more; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3f));
    bytes[0] = (unsigned char)(leads[more] | code);
    return abx_buffer_add(text, bytes, more + 1);
}

static uint32_t unit_at(const struct abx_buffer *bytes, size_t at)
{
    const unsigned char *pair = (const unsigned char *)bytes->data + at;
    bool big_endian = bytes->data[0] == '\xfe';
    return at + 2 > bytes->length ? 0 : (uint32_t)pair[!big_endian] << 8 | pair[big_endian];
}

/* Half a unit becomes a NUL, and half a pair invalid UTF-8. Both are refused later. */
static bool add_utf16(struct abx_buffer *text, const struct abx_buffer *bytes)
{
    for (size_t at = 2; at < bytes->length; at += 2) {
        uint32_t code = unit_at(bytes, at);
        uint32_t next = unit_at(bytes, at + 2);
        if ((code & ~(uint32_t)HALF_BITS) == HIGH_HALF &&
            (next & ~(uint32_t)HALF_BITS) == LOW_HALF) {
            code = 0x10000 + ((code & HALF_BITS) << 10 | (next & HALF_BITS));
            at += 2;
        }
        if (!add_character(text, code))
            return false;
    }
    return true;
}

int abx_read_text_file(struct abx_buffer *text, const char *path, sandbox_error *err)
{
    ABX_AUTO_BUFFER bytes = {0};
    ABX_TRY(read_bytes(&bytes, path, err));
    bool wide = bytes.length >= 2 &&
                (memcmp(bytes.data, "\xff\xfe", 2) == 0 || memcmp(bytes.data, "\xfe\xff", 2) == 0);
    if (!(wide ? add_utf16(text, &bytes) : abx_buffer_add(text, bytes.data, bytes.length)) ||
        !abx_buffer_add(text, "", 1))
        return abx_no_memory(err);
    if (strlen(text->data) + 1 != text->length)
        return abx_refuse(err, "policy",
                          "policy %s: it has NUL bytes, so it is binary, UTF-32, or UTF-16 that is "
                          "damaged or has no byte order mark; save it as UTF-8",
                          path);
    return 0;
}
