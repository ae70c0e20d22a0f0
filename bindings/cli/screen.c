#include "screen.h"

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
    screen->held = 0;
    screen->state = byte == ESC ? ESCAPE : byte == C2 ? AFTER_C2 : TEXT;
    screen->pending[screen->held++] = (char)byte;
    if (screen->state != TEXT)
        return 0;
    const char *controls = screen->interactive ? "\n\r\t\b\a\x0e\x0f" : "\n\r\t\b";
    return release(screen, byte >= ' ' || is_one_of(byte, controls), out);
}

/* The only question that passes is for the cursor's place, whose answer is two numbers. */
static bool is_harmless(const struct screen *screen, unsigned char last)
{
    bool plain = strspn(screen->pending + 2, "0123456789;:") >= screen->held - 3;
    if (!screen->interactive)
        return plain && is_one_of(last, "mK");
    if (last == 'n')
        return screen->held == 4 && screen->pending[2] == '6';
    if (is_one_of(last, "hl"))
        return true;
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
