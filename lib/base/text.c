#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

enum {
    ESCAPE_LENGTH = 4
};

/* The length of the valid UTF-8 character at `bytes`, or 0. */
static size_t decode(const unsigned char *bytes, size_t length, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t count = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || count > length)
        return 0;
    *code &= 0xffU >> (count + 1);
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[count] || *code > 0x10ffff || surrogate ? 0 : count;
}

/* Controls, the line separators, the overrides that make text display in another order, and the
 * tag characters, which a model reads and a person can't see. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || (code >= 0xe0000 && code <= 0xe007f);
}

/* How one character is shown: `taken` bytes of the text become `shown` bytes. */
struct step {
    size_t taken, shown;
    bool escaped;
};

static struct step next_step(const char *text, size_t length, enum abx_text_form form)
{
    uint32_t code = 0;
    size_t count = decode((const unsigned char *)text, length, &code);
    if (form == ABX_LINES && code == '\r' && length > 1 && text[1] == '\n')
        return (struct step){.taken = 1};
    bool layout = form == ABX_LINES && (code == '\n' || code == '\t');
    if (count == 0 || (is_control(code) && !layout))
        return (struct step){.taken = 1, .shown = ESCAPE_LENGTH, .escaped = true};
    return (struct step){.taken = count, .shown = count};
}

size_t abx_escape(char *out, size_t size, const char *text, size_t length, enum abx_text_form form,
                  size_t *taken)
{
    size_t used = 0;
    size_t at = 0;
    while (at < length) {
        struct step step = next_step(text + at, length - at, form);
        if (used + step.shown >= size)
            break;
        if (step.escaped)
            (void)snprintf(out + used, ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)text[at]);
        else
            memcpy(out + used, text + at, step.shown);
        used += step.shown;
        at += step.taken;
    }
    if (size > 0)
        out[used] = '\0';
    if (taken)
        *taken = at;
    return used;
}

size_t abx_escaped_length(const char *text, size_t length, enum abx_text_form form)
{
    size_t total = 0;
    for (size_t at = 0; at < length;) {
        struct step step = next_step(text + at, length - at, form);
        total += step.shown;
        at += step.taken;
    }
    return total;
}

size_t abx_escape_tail_start(const char *text, size_t length, size_t room, enum abx_text_form form)
{
    /* No byte shrinks by more than half, so nothing before this point can fit. */
    size_t at = length / 2 > room + 2 ? length - 2 * (room + 2) : 0;
    size_t total = abx_escaped_length(text + at, length - at, form);
    while (total > room) {
        struct step step = next_step(text + at, length - at, form);
        total -= step.shown;
        at += step.taken;
    }
    return at;
}

bool abx_path_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

int abx_random_digits(char digits[ABX_RANDOM_DIGITS + 1])
{
    unsigned long long bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return -1;
    (void)snprintf(digits, ABX_RANDOM_DIGITS + 1, "%016llx", bits);
    return 0;
}
