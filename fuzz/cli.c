/* The command: its flags, and the filter between a guest and the user's terminal. */
#include <stdio.h>

#include "flags.c"
#include "screen.h"
#include "target.h"
#include "verbs.c"
#include "words.c"

enum {
    MOST_WORDS = 16
};

static size_t place_of(const char *operand, char *const *words)
{
    size_t place = 0;
    while (words[place] && words[place] != operand)
        place++;
    MUST(words[place]);
    return place;
}

static void check_order(const struct order *order, char *const *words)
{
    size_t count = 0;
    while (order->operands[count])
        count++;
    MUST(order->verb->bit == order->candidates);
    MUST(count >= order->verb->least && count <= order->verb->most);
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        MUST(setting->value && (setting->flag->verbs & order->verb->bit));
    if (order->verb->bit != RUN)
        return;
    /* No word of the command passes for a flag, and none is lost. */
    size_t start = place_of(order->operands[0], words);
    for (size_t i = 0; i + 1 < start; i++)
        MUST(strcmp(words[i], "--") != 0);
    for (size_t i = 0; i <= count; i++)
        MUST(order->operands[i] == words[start + i]);
}

static void parse_words(char *const *words)
{
    struct setting settings[MOST_WORDS + 1] = {0};
    const char *operands[MOST_WORDS + 1] = {0};
    struct order order = {.settings = settings, .operands = operands};
    bool understood = read_order(&order, words);
    MUST(understood == !order.mistake[0] && order.candidates);
    if (understood && !order.wants_help)
        check_order(&order, words);
}

static void parse_flags(struct input *input)
{
    char *words[MOST_WORDS + 1] = {0};
    size_t count = 0;
    while (count < MOST_WORDS && input->size > 0)
        words[count++] = take_text(input);
    parse_words(words);
    for (size_t i = 0; i < count; i++)
        free(words[i]);
}

static bool is_in(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* `at` follows an ESC. Nothing may open a string, or ask anything but where the cursor is. */
static void check_sequence(const char *at, bool interactive)
{
    if (*at != '[') {
        MUST(interactive && is_in(*at, "78=>DEHMc()"));
        return;
    }
    char last = at[1 + strspn(at + 1, "0123456789;:")];
    if (!interactive)
        MUST(is_in(last, "mK"));
    else if (at[1] == '?')
        MUST(is_in(at[2 + strspn(at + 2, "0123456789;+ ")], "hl"));
    else if (last == 'n')
        MUST(strncmp(at, "[6n", 3) == 0);
    else
        MUST(last >= '@' && last <= 'z' && !is_in(last, "cijpqtxy"));
}

static void check_shown(const char *text, bool interactive)
{
    for (const char *at = text; *at; at++) {
        if (*at == '\033')
            check_sequence(at + 1, interactive);
        else if ((unsigned char)*at < ' ')
            MUST(is_in(*at, interactive ? "\n\r\t\b\a\x0e\x0f" : "\n\r\t\b"));
        else if (*at == '\xc2') /* the 8-bit controls, as UTF-8 has them */
            MUST((unsigned char)at[1] >= 0xa0);
    }
}

static char *filter(struct screen *screen, struct input text, size_t piece)
{
    char *shown = calloc(text.size + SCREEN_HELD + 1, 1);
    size_t used = 0;
    MUST(shown);
    for (size_t at = 0; at < text.size; at += piece) {
        size_t length = piece < text.size - at ? piece : text.size - at;
        size_t added = screen_filter(screen, (const char *)text.data + at, length, shown + used);
        MUST(added <= length + SCREEN_HELD);
        used += added;
    }
    MUST(used <= text.size && strlen(shown) == used);
    return shown;
}

static void show(struct input *input, bool interactive)
{
    struct screen whole = {.interactive = interactive};
    struct screen split = whole;
    size_t piece = 1 + take_byte(input) % 8U;
    char *shown = filter(&whole, *input, input->size);
    char *in_pieces = filter(&split, *input, piece);
    MUST(strcmp(shown, in_pieces) == 0);
    check_shown(shown, interactive);
    free(shown);
    free(in_pieces);

    char undo[256];
    size_t length = screen_restore(&whole, undo);
    free(filter(&whole, (struct input){(uint8_t *)undo, length}, length));
    MUST(whole.modes == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    int part = take_byte(&input) % 3;
    if (part == 0)
        parse_flags(&input);
    else
        show(&input, part == 2);
    return 0;
}
