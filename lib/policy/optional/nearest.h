/* The valid name that a mistyped one most likely stands for. */
#pragma once

#include <stddef.h>

/* Set `typed`, and offer each valid name. `name` is then the nearest. */
struct abx_nearest {
    const char *typed;
    const char *name;
    size_t distance;
};

void abx_offer_name(struct abx_nearest *nearest, const char *name);

/* Names are the same whatever their letter case, and with a dash for an underscore. */
char abx_plain_letter(char letter);
