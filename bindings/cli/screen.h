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
    size_t held;
    char pending[SCREEN_HELD];
};

/* `out` needs room for `length` + SCREEN_HELD bytes. Returns how many it got. */
size_t screen_filter(struct screen *screen, const char *data, size_t length, char *out);
