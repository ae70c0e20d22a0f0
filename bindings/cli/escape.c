#include "escape.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define ELLIPSIS "..."

static bool is_unsafe(unsigned point)
{
    static const unsigned ranges[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},   {0x200b, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe007f},
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && ranges[i][0] <= point; i++)
        if (point <= ranges[i][1])
            return true;
    return false;
}

/* Returns the number of bytes taken. */
static size_t decode(const unsigned char *bytes, size_t length, unsigned *point)
{
    size_t width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 1;
    size_t used = 1;
    *point = width == 1 ? bytes[0] : bytes[0] & 0x7fU >> width;
    for (; used < width && used < length; used++)
        *point = *point << 6 | (bytes[used] & 0x3fU);
    return used;
}

static void append(struct phrase *phrase, const char *piece, size_t length)
{
    size_t most = sizeof phrase->text - sizeof ELLIPSIS;
    if (phrase->length > most)
        return;
    if (phrase->length + length > most) {
        memcpy(phrase->text + phrase->length, ELLIPSIS, sizeof ELLIPSIS);
        phrase->length = sizeof phrase->text;
        return;
    }
    memcpy(phrase->text + phrase->length, piece, length);
    phrase->length += length;
    phrase->text[phrase->length] = '\0';
}

void add_escaped(struct phrase *phrase, const char *text, size_t length)
{
    for (size_t at = 0, width = 0; at < length && phrase->length < sizeof phrase->text;
         at += width) {
        char spelt[16];
        unsigned point = 0;
        width = decode((const unsigned char *)text + at, length - at, &point);
        if (is_unsafe(point))
            append(
                phrase, spelt,
                (size_t)snprintf(spelt, sizeof spelt, point < 0x80 ? "\\x%02x" : "\\u{%x}", point));
        else
            append(phrase, text + at, width);
    }
}

/* The length of the valid character that `text` starts with, or 0. */
static size_t decode_strictly(const char *text, size_t length, unsigned *point)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    size_t width = decode(bytes, length, point);
    bool valid = width == 1 ? bytes[0] < 0x80 : bytes[0] >> (7 - width) == (2 << width) - 2;
    for (size_t i = 1; i < width; i++)
        valid &= (bytes[i] & 0xc0) == 0x80;
    return valid && *point >= least[width] && *point <= 0x10ffff && (*point & ~0x7ffU) != 0xd800
               ? width
               : 0;
}

void put_escaped(FILE *out, const char *text, size_t length, bool lines)
{
    for (size_t at = 0, width = 0; at < length; at += width ?: 1) {
        unsigned point = 0;
        width = decode_strictly(text + at, length - at, &point);
        if (width > 0 && (!is_unsafe(point) || (lines && (point == '\n' || point == '\t'))))
            (void)fwrite(text + at, 1, width, out);
        else
            (void)fprintf(out, width > 1 ? "\\u{%x}" : "\\x%02x",
                          width > 1 ? point : (unsigned char)text[at]);
    }
}

void put_json_bytes(FILE *out, const char *text)
{
    (void)fputc('"', out);
    for (size_t width = 0; *text; text += width ?: 1) {
        unsigned point = 0;
        width = decode_strictly(text, strnlen(text, 4), &point);
        if (width == 1 && (point == '"' || point == '\\'))
            (void)fprintf(out, "\\%c", *text);
        else if (width == 0 || (is_unsafe(point) && point <= 0xffff))
            (void)fprintf(out, "\\u%04x", width ? point : 0xdc00U + (unsigned char)*text);
        else
            (void)fwrite(text, 1, width, out);
    }
    (void)fputc('"', out);
}
