/* Text from a log, made fit for a terminal. */
#pragma once

#include <stddef.h>

/* Starts empty. Whatever doesn't fit is replaced by "...". */
struct phrase {
    size_t length; /* the size of `text`, once it has been cut */
    char text[640];
};

/* `text` must be valid UTF-8. Controls, and characters that hide or reorder text, are spelt out. */
void add_escaped(struct phrase *phrase, const char *text, size_t length);
