#include "target.h"

#include <locale.h>
#include <poll.h>
#include <stdio.h>
#include <wchar.h>

void broken(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: this must hold: %s\n", file, line, condition);
    abort();
}

void take_bytes(struct input *input, void *out, size_t size)
{
    size_t part = size < input->size ? size : input->size;
    memset(out, 0, size);
    if (part == 0)
        return;
    memcpy(out, input->data, part);
    input->data += part;
    input->size -= part;
}

uint8_t take_byte(struct input *input)
{
    uint8_t byte = 0;
    take_bytes(input, &byte, 1);
    return byte;
}

uint64_t take_number(struct input *input)
{
    uint8_t first = take_byte(input);
    uint64_t number = first < 0xf8 ? first : 0;
    for (int i = 0xf8; i <= first; i++)
        number = number << 8 | take_byte(input);
    return number;
}

char *take_text(struct input *input)
{
    size_t length = input->size > 0 ? strnlen((const char *)input->data, input->size) : 0;
    char *text = malloc(length + 1);
    MUST(text);
    take_bytes(input, text, length + 1);
    return text;
}

char *take_long_text(struct input *input)
{
    const size_t stretch = 250;
    size_t stars = 64;
    char *text = take_text(input);
    char *out = malloc(strlen(text) + stars * stretch + 1);
    size_t used = 0;
    MUST(out);
    for (const char *at = text; *at; at++) {
        bool star = *at == '*' && stars > 0;
        memset(out + used, star ? 'a' : *at, star ? stretch : 1);
        used += star ? stretch : 1;
        stars -= star;
    }
    char *exact = strndup(out, used); /* so that ASan sees a read past the end */
    MUST(exact);
    free(text);
    free(out);
    return exact;
}

void damage(struct input *input, void *message, size_t size)
{
    for (int left = take_byte(input) % 16; left > 0; left--) {
        size_t at = take_number(input) % size;
        ((uint8_t *)message)[at] = take_byte(input);
    }
}

static bool is_shown_as_itself(wchar_t code)
{
    return code >= ' ' && (code < 0x7f || code >= 0xa0) && (code < 0x2028 || code > 0x202e) &&
           (code < 0x2066 || code > 0x2069) && (code < 0xe0000 || code > 0xe007f) &&
           code <= 0x10ffff;
}

bool is_clean(const char *text, const char *allowed)
{
    static locale_t utf8;
    utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    MUST(utf8);
    locale_t before = uselocale(utf8);
    bool clean = true;
    for (size_t left = strlen(text); clean && left > 0;) {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, text, left, &(mbstate_t){0});
        clean = length <= left && (is_shown_as_itself(code) || strchr(allowed, *text));
        text += clean ? length : 0;
        left -= clean ? length : 0;
    }
    uselocale(before);
    return clean;
}

bool is_normal_path(const char *path)
{
    const char *last = strrchr(path, '/');
    return path[0] == '/' && !strstr(path, "//") && !strstr(path, "/./") && !strstr(path, "/../") &&
           strcmp(last, "/") != 0 && strcmp(last, "/.") != 0 && strcmp(last, "/..") != 0;
}

void check_error(int status, const sandbox_error *err)
{
    MUST(status < 0 && status >= SANDBOX_ERR_AGAIN && err->kind == status);
    MUST(memchr(err->step, 0, sizeof err->step) && is_clean(err->step, ""));
    MUST(memchr(err->message, 0, sizeof err->message) && is_clean(err->message, ""));
}

char *head_and_tail(const char *data, size_t length, size_t limit)
{
    size_t kept = length < limit ? length : limit;
    char *out = malloc(kept + 1);
    MUST(out);
    memcpy(out, data, kept - kept / 2);
    memcpy(out + kept - kept / 2, data + length - kept / 2, kept / 2);
    out[kept] = '\0';
    return out;
}

/* In one system call, since it is done for every input. Not instrumented, for the same reason. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
int count_descriptors(void)
{
    struct pollfd all[256];
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    MUST(poll(all, 256, 0) >= 0);
    for (int fd = 0; fd < 256; fd++)
        count += !(all[fd].revents & POLLNVAL);
    return count;
}
