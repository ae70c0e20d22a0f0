/* How far a mistyped flag is from a real one. */
#pragma once

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_FLAG = 32
};

/* Two for each letter added, dropped or changed, but three in all for a flag cut short. */
static inline size_t slips_between(const char *typed, size_t typed_length, const char *flag)
{
    size_t row[LONGEST_FLAG + 1];
    size_t length = strnlen(flag, LONGEST_FLAG);
    for (size_t j = 0; j <= LONGEST_FLAG; j++)
        row[j] = 2 * j;
    for (size_t i = 0; i < typed_length; i++) {
        size_t diagonal = row[0];
        row[0] += 2;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((unsigned char)typed[i]) == flag[j - 1] ? 0 : 2);
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 2);
        }
    }
    size_t shared = MIN(typed_length, length);
    return shared >= 3 && strncmp(typed, flag, shared) == 0 ? MIN(row[length], 3) : row[length];
}
