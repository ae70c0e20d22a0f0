/*
 * Guest output on its way to the user's terminal. Text, colour and cursor movement pass. What could
 * set the clipboard or the title, or make the terminal type a reply at the shell, doesn't.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SCREEN_HELD 64

struct screen {
    bool interactive; /* the guest has a terminal, and so may draw; otherwise it may only colour */
    int state;
    unsigned modes; /* those that the guest has changed, one bit each */
    bool styled;
    int continuation; /* bytes still due of a UTF-8 character */
    size_t held;
    char pending[SCREEN_HELD];
};

/* `out` needs room for `length` + SCREEN_HELD bytes. Returns how many it got. */
size_t screen_filter(struct screen *screen, const char *data, size_t length, char *out);

/* Writes what undoes the guest's changes of mode and colour: at most 256 bytes. */
size_t screen_restore(const struct screen *screen, char *out);
