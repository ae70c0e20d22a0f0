/* Sorts a command line into a verb, flags and operands. What the values mean is for others. */
#include <agentbox.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "spelling.h"
#include "verbs.h"

struct names {
    char text[256];
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct order *order, const char *format,
                                                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(order->mistake, sizeof order->mistake, format, arguments);
    va_end(arguments);
    return false;
}

/* "run, mcp or doctor", with `last` as "or". */
static struct names names_of(unsigned set, const char *last)
{
    struct names names = {""};
    for (const struct verb *verb = verbs; verb->name; verb++) {
        size_t used = strlen(names.text);
        if (!(set & verb->bit))
            continue;
        set &= ~verb->bit;
        (void)snprintf(names.text + used, sizeof names.text - used, "%s%s",
                       !used ? ""
                       : set ? ", "
                             : last,
                       verb->name);
    }
    return names;
}

static bool is_word(const char *name, const char *word, size_t length)
{
    return strcspn(name, " ") == length && strncmp(name, word, length) == 0;
}

/* Takes `word` as the next of a verb's name. */
static bool narrow(struct order *order, const char *word)
{
    bool second = order->candidates != EVERY_VERB;
    unsigned left = 0;
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (!(verb->bit & order->candidates))
            continue;
        const char *name = second ? strchr(verb->name, ' ') + 1 : verb->name;
        left |= is_word(name, word, strlen(word)) ? verb->bit : 0;
        if (strcmp(name, word) == 0 && !strchr(word, ' '))
            order->verb = verb;
    }
    if (!left && second)
        return refuse(order, "'%s' is no command here; write: agentbox %s", word,
                      names_of(order->candidates, " or ").text);
    if (!left)
        return refuse(order,
                      "there is no command '%s'; try: agentbox run -- %s, or agentbox --help", word,
                      word[0] == '-' ? "ls" : word);
    order->candidates = left;
    return true;
}

static bool refuse_flag(struct order *order, const char *word, size_t length)
{
    const char *nearest = "help";
    size_t dashes = strspn(word, "-");
    unsigned owners = 0;
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (dashes == 2 && is_word(flag->name, word + 2, length - 2))
            owners |= flag->verbs;
        if ((flag->verbs & order->candidates) &&
            slips_between(word + dashes, length - dashes, flag->name) <
                slips_between(word + dashes, length - dashes, nearest))
            nearest = flag->name;
    }
    bool has_result = (order->candidates & RUNS) && is_word("--json", word, length);
    if (owners)
        return refuse(order, "%.*s belongs to agentbox %s%s", (int)length, word,
                      names_of(owners, " and ").text,
                      has_result ? "; a run takes --result FILE" : "");
    return refuse(order, "there is no option %.*s; the nearest is --%s. See agentbox %s --help%s",
                  (int)length, word, nearest, order->verb ? order->verb->name : "VERB",
                  order->candidates == RUN ? ", and put -- before the command" : "");
}

/* The library knows the ways to spell yes and no. */
int read_switch(const char *value)
{
    sandbox_options options = {.size = sizeof options};
    return sandbox_options_set(&options, "explain", value, NULL) < 0 ? -1 : options.explain != 0;
}

/* Returns the number of words taken, or 0 for a mistake. */
static int read_flag(struct order *order, char *const *words, struct setting *setting)
{
    size_t length = strcspn(words[0], "=");
    const struct flag *flag = flags;
    while (flag->name && !((flag->verbs & order->candidates) && words[0][1] == '-' &&
                           is_word(flag->name, words[0] + 2, length - 2)))
        flag++;
    if (!flag->name)
        return refuse_flag(order, words[0], length);
    bool joined = words[0][length] == '=';
    bool bare = !joined && !flag->value[0];
    const char *value = joined ? words[0] + length + 1 : bare ? "yes" : words[1];
    if (!value || (!joined && strcmp(value, "--") == 0))
        return refuse(order, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    if (!flag->value[0] && read_switch(value) < 0)
        return refuse(order, "--%s: '%s' is neither yes nor no", flag->name, value);
    *setting = (struct setting){flag, value};
    return joined || bare ? 1 : 2;
}

static bool check_whole(struct order *order, size_t count)
{
    const struct verb *verb = order->verb;
    if (!verb && order->candidates != EVERY_VERB)
        return refuse(order, "write: agentbox %s", names_of(order->candidates, " or ").text);
    if (!verb || (verb->bit == RUN && count == 0))
        return refuse(order, "say what to run, as in: agentbox run -- python3 -c 'print(42)'. See "
                             "agentbox --help");
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (!(setting->flag->verbs & verb->bit)) /* it stood before the verb's second word */
            return refuse(order, "--%s belongs to agentbox %s", setting->flag->name,
                          names_of(setting->flag->verbs, " and ").text);
    if (count < verb->least)
        return refuse(order, "write: agentbox %s %s", verb->name, verb->operands);
    if (count > verb->most)
        return refuse(order, "leave out '%s', and write: agentbox %s%s%s",
                      order->operands[verb->most], verb->name, verb->most ? " " : "",
                      verb->operands);
    return true;
}

bool read_order(struct order *order, char *const *words)
{
    struct setting *setting = order->settings;
    size_t count = 0;
    bool ended = false; /* no more flags */
    bool explains = *words && strcmp(*words, "help") == 0;
    order->candidates = EVERY_VERB;
    words += explains;
    for (int taken = 1; *words; words += taken) {
        bool dashed = !ended && (*words)[0] == '-' && (*words)[1];
        order->wants_help = dashed && (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0);
        taken = 1;
        if (order->wants_help)
            return true;
        if (order->candidates == EVERY_VERB || (!dashed && !order->verb)) {
            taken = narrow(order, *words);
        } else if (!dashed) {
            order->operands[count++] = *words;
            ended |= order->candidates == RUN; /* the rest is the command's */
        } else if (strcmp(*words, "--") == 0) {
            ended = true;
        } else {
            taken = read_flag(order, words, setting++);
        }
        if (!taken)
            return false;
    }
    order->wants_help = explains;
    return explains || check_whole(order, count);
}

bool is_flag(const struct setting *setting, const char *name)
{
    return strcmp(setting->flag->name, name) == 0;
}

const char *value_of(const struct order *order, const char *name)
{
    const char *value = NULL;
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        value = is_flag(setting, name) ? setting->value : value;
    return value;
}

bool is_on(const struct order *order, const char *name)
{
    return read_switch(value_of(order, name) ?: "no") == 1;
}
