#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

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

/*
 * A link may climb only at its start, and no higher than the tree. After a name, ".." could
 * climb from wherever another link led.
 */
bool abx_link_stays_inside(const char *target, int depth)
{
    bool descended = false;
    if (target[0] == '/' || target[0] == '\0')
        return false;
    for (const char *part = target; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool up = length == 2 && strncmp(part, "..", 2) == 0;
        if (up && (descended || --depth < 1))
            return false;
        descended |= !up && (length != 1 || *part != '.');
        part += length;
    }
    return true;
}

void abx_normalise_path(char *path)
{
    char *end = path;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            while (end > path && *--end != '/')
                continue;
        } else if (length != 1 || *part != '.') {
            *end++ = '/';
            memmove(end, part, length);
            end += length;
        }
        part += length;
    }
    *end = '\0';
}

size_t abx_quote(char *out, size_t size, const char *text)
{
    size_t used = 0;
    out[used++] = '"';
    for (size_t left = strlen(text), taken = 0; left > 0; text += taken, left -= taken) {
        char piece[24];
        size_t length = abx_escape(piece, sizeof piece, text, left, ABX_ONE_LINE, &taken);
        size_t needed = length;
        for (size_t i = 0; i < length; i++)
            needed += piece[i] == '"' || piece[i] == '\\';
        if (used + needed + 2 > size)
            break;
        for (size_t i = 0; i < length; i++) {
            if (piece[i] == '"' || piece[i] == '\\')
                out[used++] = '\\';
            out[used++] = piece[i];
        }
    }
    out[used++] = '"';
    out[used] = '\0';
    return used;
}

void abx_replace_all(char *text, size_t length, const char *old, const char *new, size_t size)
{
    for (size_t at = 0; at + size <= length; at++)
        if (memcmp(text + at, old, size) == 0)
            memcpy(text + at, new, size);
}
