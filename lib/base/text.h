/* Text: making bytes of unknown origin safe to show, and comparing paths. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum abx_text_form {
    ABX_ONE_LINE,
    ABX_LINES, /* newlines and tabs stay, and CRLF becomes a newline */
};

/*
 * Copies as much of `text` as fits in `size` bytes with a NUL, spelling control characters and
 * invalid UTF-8 as \xNN. Returns the length written, and in `*taken` how much of `text` it covers.
 */
size_t abx_escape(char *out, size_t size, const char *text, size_t length, enum abx_text_form form,
                  size_t *taken);

/* The length of `text` once escaped. */
size_t abx_escaped_length(const char *text, size_t length, enum abx_text_form form);

/* Where the longest tail of `text` starts whose escaped form takes at most `room` bytes. */
size_t abx_escape_tail_start(const char *text, size_t length, size_t room, enum abx_text_form form);

/* Whether `path` is `folder` or lies beneath it. Both must be absolute and normal. */
bool abx_path_within(const char *path, const char *folder);

/* Whether a link leads nowhere above its tree. At the top of that, `depth` is 1. */
bool abx_link_stays_inside(const char *target, int depth);

/* Removes ".", ".." and doubled slashes from an absolute path, by its text alone. "/" becomes "".
 */
void abx_normalise_path(char *path);

/* Writes `text`, escaped as one line, as a JSON string. What doesn't fit in `size` bytes, at least
 * 3, is left out. Returns the length. */
size_t abx_quote(char *out, size_t size, const char *text);

/* Writes the `size` bytes of `new` over each `old` in `text`. */
void abx_replace_all(char *text, size_t length, const char *old, const char *new, size_t size);

/* In hexadecimal, and a NUL. Returns 0, or -1 with errno set. */
#define ABX_RANDOM_DIGITS 16
int abx_random_digits(char digits[ABX_RANDOM_DIGITS + 1]);
