#include "policy/optional/nearest.h"

#include <string.h>

#include "base/cleanup.h"

enum {
    LONGEST = 32
};

char abx_plain_letter(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return (char)(letter - 'A' + 'a');
    return (char)(letter == '-' ? '_' : letter);
}

static size_t edits_between(const char *typed, const char *name)
{
    size_t row[LONGEST + 1];
    size_t length = strnlen(name, LONGEST);
    for (size_t j = 0; j <= LONGEST; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST && typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed =
                diagonal + (abx_plain_letter(typed[i]) != abx_plain_letter(name[j - 1]));
            diagonal = row[j];
            row[j] = ABX_MIN(changed, ABX_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* A name cut short or drawn out, as in "mem" and "environment", counts as a slip and a half. */
static size_t distance_between(const char *typed, const char *name)
{
    size_t same = 0;
    while (typed[same] && abx_plain_letter(typed[same]) == abx_plain_letter(name[same]))
        same++;
    size_t distance = 2 * edits_between(typed, name);
    return same >= 3 && (!typed[same] || !name[same]) ? ABX_MIN(distance, 3) : distance;
}

void abx_offer_name(struct abx_nearest *nearest, const char *name)
{
    size_t distance = distance_between(nearest->typed, name);
    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}
