#include "tally.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"

void add_figures(struct figures *sum, const struct figures *more)
{
    for (size_t i = 0; i < FIGURES; i++)
        sum->of[i] = i == PEAK_MEMORY ? MAX(sum->of[i], more->of[i]) : sum->of[i] + more->of[i];
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct row *)one)->name, ((const struct row *)other)->name);
}

static int by_size(const void *one, const void *other, void *tally)
{
    enum figure order = ((const struct tally *)tally)->order;
    const struct row *first = *(struct row *const *)one;
    const struct row *second = *(struct row *const *)other;
    double lead = first->figures.of[order] - second->figures.of[order];
    return lead > 0 ? -1 : lead < 0 ? 1 : by_name(first, second);
}

void sort_tally(struct tally *tally)
{
    qsort_r(tally->rows, tally->count, sizeof(struct row *), by_size, tally);
}

static void drop_smaller_half(struct tally *tally)
{
    sort_tally(tally);
    tally->overflowed = true;
    while (tally->count > MAX_ROWS / 2) {
        struct row *row = tally->rows[--tally->count];
        add_figures(&tally->dropped, &row->figures);
        tdelete(row, &tally->index, by_name);
        free(row);
    }
}

/* A tree and not a hash table, since the guest chooses some of the names. */
static struct row *add_row(struct tally *tally, const char *name)
{
    if (tally->count == MAX_ROWS)
        drop_smaller_half(tally);
    size_t size = strlen(name) + 1;
    struct row *row = allocate(1, sizeof *row + size);
    row->name = memcpy(row + 1, name, size);
    if (!tsearch(row, &tally->index, by_name))
        fail("out of memory");
    return tally->rows[tally->count++] = row;
}

void add_to_tally(struct tally *tally, const char *name, const struct figures *more)
{
    struct row **found = tfind(&(struct row){name}, &tally->index, by_name);
    add_figures(&(found ? *found : add_row(tally, name))->figures, more);
}
