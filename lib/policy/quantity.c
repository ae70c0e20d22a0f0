#include "policy/quantity.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define SPACES " \t\r\n"
#define TIB (1024.0 * ABX_GIB)

static const struct unit {
    enum abx_quantity quantity;
    double factor;
    const char *names[5];
} units[] = {
    {ABX_SIZE, TIB, {"TiB", "t", "tb", "ti"}},
    {ABX_SIZE, ABX_GIB, {"GiB", "g", "gb", "gi"}},
    {ABX_SIZE, ABX_MIB, {"MiB", "m", "mb", "mi"}},
    {ABX_SIZE, ABX_KIB, {"KiB", "k", "kb", "ki"}},
    {ABX_SIZE, 1, {"B", ""}},
    {ABX_COUNT_OF, 1, {""}},
    {ABX_TIME, 1, {"s", "", "sec"}},
    {ABX_TIME, 0.001, {"ms"}},
    {ABX_TIME, 60, {"m", "min"}},
    {ABX_TIME, 3600, {"h"}},
    {ABX_TIME, 86400, {"d"}},
    {ABX_CPUS, 1, {""}},
    {ABX_CPUS, 0.001, {"m"}},
};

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

static const struct unit *find_unit(enum abx_quantity quantity, const char *text)
{
    for (const struct unit *unit = units; unit < units + ABX_COUNT(units); unit++)
        for (const char *const *name = unit->names; unit->quantity == quantity && *name; name++)
            if (abx_is_word(text, *name))
                return unit;
    return NULL;
}

bool abx_parse_quantity(enum abx_quantity quantity, const char *text, double *value)
{
    const char *rest = read_decimal(text + strspn(text, SPACES), value);
    const struct unit *unit = rest ? find_unit(quantity, rest) : NULL;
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

struct abx_shown abx_show_quantity(enum abx_quantity quantity, double value)
{
    const struct unit *unit = units;
    while (unit->quantity != quantity || (unit->factor > 1 && value < unit->factor))
        unit++;

    struct abx_shown shown;
    double scaled = ABX_MIN(value / unit->factor, 1e15);
    /* In two parts, since a double can't hold the thousandths of a large number. */
    unsigned long long whole = (unsigned long long)scaled;
    unsigned long long thousandths =
        whole * 1000 + (unsigned long long)((scaled - (double)whole) * 1000 + 0.5);
    int length = snprintf(shown.text, 24, "%llu.%03llu", thousandths / 1000, thousandths % 1000);
    while (shown.text[length - 1] == '0')
        length--;
    length -= shown.text[length - 1] == '.';
    (void)snprintf(shown.text + length, 8, "%s", unit->names[0]);
    return shown;
}
