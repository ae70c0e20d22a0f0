/* The lines of a file of any size, in fixed memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Sixteen times the longest record, for logs that other programs have rewritten. */
#define LONGEST_LINE (64 << 10)

struct lines {
    int fd;
    const char *name;
    unsigned long long number; /* of the last line given */
    size_t start, end;
    bool exhausted;
    char buffer[4 * LONGEST_LINE];
};

struct line {
    const char *text; /* valid until the next call; with no byte order mark or leading space */
    size_t length;
    bool overlong; /* and so without its text */
    bool ended;    /* by a newline */
};

/* Returns false at the end of the file. */
bool next_line(struct lines *lines, struct line *line);
