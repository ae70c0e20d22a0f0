/* Text from a log or a guest, made fit for a terminal. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Starts empty. Whatever doesn't fit is replaced by "...". */
struct phrase {
    size_t length; /* the size of `text`, once it has been cut */
    char text[640];
};

/* `text` must be valid UTF-8. Controls, and characters that hide or reorder text, are spelt out. */
void add_escaped(struct phrase *phrase, const char *text, size_t length);

/* The same for any bytes. With `lines`, newlines and tabs stay. */
void put_escaped(FILE *out, const char *text, size_t length, bool lines);

/* A JSON string of any bytes. One that is no UTF-8 becomes a lone surrogate, as in Python's paths.
 */
void put_json_bytes(FILE *out, const char *text);
