/* Sizes, times and counts as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ABX_KIB (UINT64_C(1) << 10)
#define ABX_MIB (UINT64_C(1) << 20)
#define ABX_GIB (UINT64_C(1) << 30)

enum abx_quantity {
    ABX_SIZE,
    ABX_COUNT_OF,
    ABX_TIME,
    ABX_CPUS,
};

/* Ends with a factor of 0. */
extern const struct abx_unit {
    enum abx_quantity quantity;
    double factor;
    const char *names[5];
} abx_units[];

/* Gives bytes, a whole count, seconds or CPUs. Letter case and spaces around the unit are free. */
bool abx_parse_quantity(enum abx_quantity quantity, const char *text, double *value);

/* Examples of what abx_parse_quantity takes, for an error message. */
const char *abx_quantity_examples(enum abx_quantity quantity);

struct abx_shown {
    char text[40];
};

/* Writes a value the way that it would be typed, such as "512MiB" or "1.5s". */
struct abx_shown abx_show_quantity(enum abx_quantity quantity, double value);

/* Whether `text` is `word`, but for letter case and spaces around it. */
bool abx_is_word(const char *text, const char *word);
