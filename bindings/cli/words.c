/* The flags and operands of the commands that take only a few. */
#include <string.h>

#include "cli.h"

/* Returns the number of words taken. */
static int read_flag(char **words, const struct word_flag *flags, const char *usage)
{
    size_t length = strcspn(words[0], "=");
    offer_help(words[0]);
    for (const struct word_flag *flag = flags; flag->name; flag++) {
        if (strlen(flag->name) != length || strncmp(flag->name, words[0], length) != 0)
            continue;
        if (flag->given && words[0][length])
            fail("%s takes no value", flag->name);
        if (flag->given) {
            *flag->given = true;
            return 1;
        }
        *flag->value = words[0][length] ? words[0] + length + 1 : words[1];
        if (!*flag->value)
            fail("%s needs a value; write: %s", flag->name, usage);
        return words[0][length] ? 1 : 2;
    }
    fail("there is no option %s here; write: %s", words[0], usage);
}

size_t read_words(char **words, const struct word_flag *flags, const char *usage)
{
    size_t count = 0;
    bool ended = false;
    for (char **word = words; *word;) {
        if (!ended && strcmp(*word, "--") == 0) {
            ended = true;
            word++;
        } else if (!ended && **word == '-') {
            word += read_flag(word, flags, usage);
        } else {
            words[count++] = *word++;
        }
    }
    words[count] = NULL;
    return count;
}
