/* Reading quantities and words as people type them. */
#include <string.h>

#include "policy/quantity.h"

#define SPACES " \t\r\n"

/* Not tolower or strtod: their answers depend on the host's locale. */
static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static const char *read_decimal(const char *text, double *value)
{
    double scale = 1;
    int digits = 0;
    bool fraction = false;
    for (*value = 0; digits < 40; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
        } else if (*text >= '0' && *text <= '9') {
            *value = *value * 10 + (*text - '0');
            scale *= fraction ? 10 : 1;
            digits++;
        } else {
            break;
        }
    }
    *value /= scale;
    return digits > 0 ? text : NULL;
}

bool abx_is_word(const char *text, const char *word)
{
    text += strspn(text, SPACES);
    for (; *word; text++, word++)
        if (lower(*text) != lower(*word))
            return false;
    return text[strspn(text, SPACES)] == '\0';
}

static const struct abx_unit *find_unit(enum abx_quantity quantity, const char *text)
{
    for (const struct abx_unit *unit = abx_units; unit->factor > 0; unit++)
        for (const char *const *name = unit->names; unit->quantity == quantity && *name; name++)
            if (abx_is_word(text, *name))
                return unit;
    return NULL;
}

bool abx_parse_quantity(enum abx_quantity quantity, const char *text, double *value)
{
    const char *rest = read_decimal(text + strspn(text, SPACES), value);
    const struct abx_unit *unit = rest ? find_unit(quantity, rest) : NULL;
    if (!unit)
        return false;
    *value *= unit->factor;
    bool whole = quantity == ABX_COUNT_OF || (quantity == ABX_SIZE && unit->factor == 1);
    return *value < 1e18 && (!whole || *value == (double)(uint64_t)*value);
}

const char *abx_quantity_examples(enum abx_quantity quantity)
{
    static const char *const examples[] = {
        [ABX_SIZE] = "a size such as 512m or 1.5g",
        [ABX_COUNT_OF] = "a whole number",
        [ABX_TIME] = "a time such as 30, 500ms or 2m",
        [ABX_CPUS] = "a number of CPUs such as 2, 0.5 or 500m",
    };
    return examples[quantity];
}
