/* A guest's names and binary files in a patch: read back as git would, each is what it was. */
#include "changes/patch.c"

#include "target.h"

#define BASE_85                                                                                    \
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

static char take_quoted(const char **at)
{
    const char *start = (*at)++;
    MUST(*start >= ' ' && *start <= '~' && *start != '"');
    if (*start != '\\')
        return *start;
    if (start[1] == '"' || start[1] == '\\')
        return *(*at)++;
    *at += 3;
    MUST(strspn(start + 1, "01234567") >= 3);
    return (char)((start[1] - '0') << 6 | (start[2] - '0') << 3 | (start[3] - '0'));
}

static void quote_name(struct input *input)
{
    ABX_AUTO_BUFFER patch = {0};
    ABX_AUTO_FREE char *name = take_long_text(input);
    MUST(add_path(&patch, "", 'a', name) && abx_buffer_add(&patch, "", 1));
    bool quoted = patch.data[0] == '"';
    const char *at = patch.data + quoted + strlen("a/");
    MUST(quoted || !strpbrk(at, " \\"));
    for (const char *wanted = name; *wanted; wanted++)
        MUST(take_quoted(&at) == *wanted);
    MUST(strcmp(at, quoted ? "\"" : "") == 0);
}

static size_t digit_at(const char *at)
{
    const char *found = strchr(BASE_85, *at);
    MUST(*at && found);
    return sizeof BASE_85 - 1 - strlen(found);
}

static void decode_lines(const char *at, struct abx_buffer *stream)
{
    for (; *at != '\n'; at++) {
        size_t left = digit_at(at++) - 9;
        MUST(left >= 1 && left <= 52);
        for (; left > 0; left -= ABX_MIN(left, 4)) {
            uint64_t group = 0;
            for (int i = 0; i < 5; i++)
                group = group * 85 + digit_at(at++);
            uint32_t bytes = htobe32((uint32_t)group);
            MUST(group <= UINT32_MAX && abx_buffer_add(stream, &bytes, ABX_MIN(left, 4)));
        }
        MUST(*at == '\n');
    }
}

/* A zlib header, stored blocks and a checksum. */
static void check_stream(struct input stream, const struct abx_buffer *file)
{
    size_t done = 0;
    MUST(take_byte(&stream) == 0x78);
    MUST(take_byte(&stream) == 1);
    for (bool last = false; !last;) {
        uint16_t length[2];
        last = take_byte(&stream);
        take_bytes(&stream, length, sizeof length);
        MUST((length[0] ^ length[1]) == 0xffff && length[0] <= stream.size);
        for (size_t i = 0; i < length[0]; i++)
            MUST(done < file->length && take_byte(&stream) == (uint8_t)file->data[done++]);
    }
    MUST(done == file->length && stream.size == 4);
}

/* The input is repeated, which brings the end of a block within reach. */
static void encode_file(struct input *input)
{
    ABX_AUTO_BUFFER file = {0};
    ABX_AUTO_BUFFER patch = {0};
    ABX_AUTO_BUFFER stream = {0};
    size_t length = take_number(input) % (3 << 16);
    while (input->size > 0 && file.length < length)
        MUST(abx_buffer_add(&file, input->data, ABX_MIN(input->size, length - file.length)));
    MUST(abx_add_literal(&patch, &file) && abx_buffer_add(&patch, "", 1));
    decode_lines(strchr(strstr(patch.data, "literal "), '\n') + 1, &stream);
    check_stream((struct input){(const uint8_t *)stream.data, stream.length}, &file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    (take_byte(&input) % 2 ? encode_file : quote_name)(&input);
    return 0;
}
