/* Figures added up by name, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_ROWS 8192

enum figure {
    COUNT,
    SANDBOXES,
    EXECS,
    FAILURES,
    CPU_TIME,
    WALL_TIME,
    PEAK_MEMORY, /* the largest, not the sum */
    REFUSALS,
    ALERTS,
    SENT,
    RECEIVED,
    FIGURES
};

struct figures {
    double of[FIGURES];
};

struct row {
    const char *name;
    struct figures figures;
};

/* When it is full, the smaller half of its rows go into `dropped`. Sums stay right, but a name that
 * comes back starts from zero. */
struct tally {
    enum figure order;
    void *index;
    size_t count;
    struct row *rows[MAX_ROWS];
    bool overflowed;
    struct figures dropped;
};

void add_figures(struct figures *sum, const struct figures *more);
void add_to_tally(struct tally *tally, const char *name, const struct figures *more);

/* Largest first. */
void sort_tally(struct tally *tally);
