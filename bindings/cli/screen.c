#include "screen.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum state {
    TEXT,
    AFTER_C2, /* in UTF-8, the 8-bit controls start with this byte */
    ESCAPE,
    SEQUENCE, /* ESC [ */
    STRING,   /* ESC ] and its kin, up to BEL or ESC \ */
};

enum {
    BEL = 7,
    ESC = 0x1b,
    C2 = 0xc2
};

/* What full-screen programs switch: keys, wrapping, the cursor, the mouse, a second screen,
 * pasting. */
static const struct {
    long number;
    bool usually_on;
} modes[] = {{1, false},    {7, true},     {12, false},   {25, true},
             {47, false},   {1000, false}, {1002, false}, {1006, false},
             {1047, false}, {1049, false}, {2004, false}};

static bool is_one_of(unsigned char byte, const char *set)
{
    return byte != 0 && strchr(set, byte);
}

static size_t release(struct screen *screen, bool wanted, char *out)
{
    size_t length = wanted ? screen->held : 0;
    memcpy(out, screen->pending, length);
    screen->held = 0;
    screen->state = TEXT;
    return length;
}

static size_t take_text(struct screen *screen, unsigned char byte, char *out)
{
    /* Outside a character, these bytes are controls to a terminal that isn't set to UTF-8. */
    bool stray = byte >= 0x80 && byte < 0xa0 && screen->continuation == 0;
    bool continues = byte >= 0x80 && byte < 0xc0 && screen->continuation > 0;
    screen->continuation = continues      ? screen->continuation - 1
                           : byte >= 0xf0 ? 3
                           : byte >= 0xe0 ? 2
                                          : byte > C2;
    screen->held = 0;
    screen->state = byte == ESC ? ESCAPE : byte == C2 ? AFTER_C2 : TEXT;
    screen->pending[screen->held++] = (char)byte;
    if (screen->state != TEXT)
        return 0;
    const char *controls = screen->interactive ? "\n\r\t\b\a\x0e\x0f" : "\n\r\t\b";
    return release(screen, (byte >= ' ' && !stray) || is_one_of(byte, controls), out);
}

static bool switch_modes(struct screen *screen, bool on)
{
    unsigned changed = screen->modes;
    char *at = screen->pending + 2;
    for (char separator = '?'; *at == separator; separator = ';') {
        long number = strtol(at + 1, &at, 10);
        size_t i = 0;
        while (i < sizeof modes / sizeof *modes && modes[i].number != number)
            i++;
        if (i == sizeof modes / sizeof *modes)
            return false;
        changed = on == modes[i].usually_on ? changed & ~(1U << i) : changed | 1U << i;
    }
    if (at != screen->pending + screen->held - 1)
        return false;
    screen->modes = changed;
    return true;
}

/* The only question that passes is for the cursor's place, whose answer is two numbers. */
static bool is_harmless(struct screen *screen, unsigned char last)
{
    bool plain = strspn(screen->pending + 2, "0123456789;:") >= screen->held - 3;
    screen->styled |= plain && last == 'm';
    if (!screen->interactive)
        return plain && is_one_of(last, "mK");
    if (last == 'n')
        return screen->held == 4 && screen->pending[2] == '6';
    if (is_one_of(last, "hl")) /* 4 is inserting */
        return (screen->held == 4 && screen->pending[2] == '4') ||
               switch_modes(screen, last == 'h');
    return plain && is_one_of(last, "@ABCDEFGHIJKLMPSTXZ`abdefgmrsu");
}

static size_t take_escaped(struct screen *screen, unsigned char byte, char *out)
{
    if (byte < ' ' || byte > '~' || screen->held == SCREEN_HELD - 1)
        return take_text(screen, byte, out);
    screen->pending[screen->held++] = (char)byte;
    screen->pending[screen->held] = '\0';
    if (screen->state == SEQUENCE)
        return byte < '@' ? 0 : release(screen, is_harmless(screen, byte), out);

    bool first = screen->held == 2;
    if (first && is_one_of(byte, "[]P_^Xk"))
        screen->state = byte == '[' ? SEQUENCE : STRING;
    if (screen->state != ESCAPE || byte < '0')
        return 0;
    bool known =
        first ? is_one_of(byte, "78=>DEHMc") : is_one_of((unsigned char)screen->pending[1], "()");
    return release(screen, screen->interactive && known, out);
}

static size_t take(struct screen *screen, unsigned char byte, char *out)
{
    switch (screen->state) {
    case AFTER_C2:
        if (byte < 0x80 || byte > 0xbf)
            return take_text(screen, byte, out);
        screen->pending[screen->held++] = (char)byte;
        return release(screen, byte >= 0xa0, out);
    case ESCAPE:
    case SEQUENCE:
        return take_escaped(screen, byte, out);
    case STRING:
        if (byte == BEL)
            return release(screen, false, out);
        return byte == ESC || byte == '\n' ? take_text(screen, byte, out) : 0;
    default:
        return take_text(screen, byte, out);
    }
}

size_t screen_filter(struct screen *screen, const char *data, size_t length, char *out)
{
    size_t used = 0;
    for (size_t i = 0; i < length; i++)
        used += take(screen, (unsigned char)data[i], out + used);
    return used;
}

size_t screen_restore(const struct screen *screen, char *out)
{
    int used = screen->styled ? snprintf(out, 16, "\033[m") : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (screen->modes >> i & 1)
            used += snprintf(out + used, 16, "\033[?%d%c", (int)modes[i].number,
                             modes[i].usually_on ? 'h' : 'l');
    return (size_t)used;
}
