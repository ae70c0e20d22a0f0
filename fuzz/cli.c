/* The command: its flags, and the filter between a guest and the user's terminal. */
#include <setjmp.h>
#include <stdio.h>

#include "screen.h"
#include "target.h"

static jmp_buf refused;

static int discard(const char *format, ...)
{
    return format != NULL;
}

#undef printf
#define printf(...) discard(__VA_ARGS__)
#define puts discard
#define exit(status) longjmp(refused, 1)
#include "arguments.c"

void fail(const char *format, ...)
{
    MUST(format[0]);
    longjmp(refused, 1);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    MUST(memory);
    return memory;
}

static void check_arguments(const struct arguments *arguments, char **words, size_t count)
{
    size_t flag_words = (size_t)(arguments->argv - (const char *const *)words);
    MUST(flag_words < count && arguments->argv[0]);
    MUST(arguments->env.count + arguments->options.mount_count + arguments->port_count <=
         flag_words);
    MUST(!arguments->env.words[arguments->env.count]);
    for (size_t i = 0; i + 1 < flag_words; i++) /* no word of the command passes for a flag */
        MUST(strcmp(words[i], "--") != 0);
    for (size_t i = 0; i < arguments->port_count; i++) {
        const struct published_port *port = &arguments->ports[i];
        MUST(port->host <= 65535 && port->guest >= 1 && port->guest <= 65535);
    }
}

static void parse_words(char **words, size_t count)
{
    static struct arguments arguments; /* or longjmp could lose it */
    if (setjmp(refused) == 0) {
        parse_arguments(&arguments, (int)count, words);
        check_arguments(&arguments, words, count);
    }
    free((void *)arguments.env.words);
    free((void *)arguments.labels.words);
    free((void *)arguments.hide.words);
    free((void *)arguments.read_only.words);
    free((void *)arguments.volumes.words);
    free(arguments.mounts);
    free(arguments.ports);
    free(arguments.hosts);
    arguments = (struct arguments){0};
}

static void parse_flags(struct input *input)
{
    char *words[17] = {0};
    size_t count = 0;
    while (count < 16 && input->size > 0)
        words[count++] = take_text(input);
    parse_words(words, count);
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
