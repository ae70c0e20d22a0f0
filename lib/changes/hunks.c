/* Myers's search for the shortest edit. Where that would cost too much, the edit is longer. */
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "changes/formats.h"

enum {
    CONTEXT = 3,
    MOST_EDITS = 2000,
    MOST_STEPS = 20000000,
};

struct text {
    const char *bytes;
    uint32_t *starts; /* of each line, and then the end */
    bool *changed;
    int count;
};

bool abx_add_line(struct abx_buffer *patch, const char *format, ...)
{
    char line[160];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return abx_buffer_add(patch, line, (size_t)length);
}

static void free_text(struct text *text)
{
    free(text->starts);
    free(text->changed);
}

static bool split(struct text *text, const struct abx_buffer *bytes)
{
    size_t most = 2;
    for (size_t i = 0; i < bytes->length; i++)
        most += bytes->data[i] == '\n';
    *text = (struct text){bytes->data, calloc(most, sizeof(uint32_t)), calloc(most, sizeof(bool))};
    for (size_t i = 0; text->starts && i < bytes->length; i++)
        if (bytes->data[i] == '\n' || i + 1 == bytes->length)
            text->starts[++text->count] = (uint32_t)i + 1;
    return text->starts && text->changed;
}

static size_t length_of(const struct text *text, int line)
{
    return text->starts[line + 1] - text->starts[line];
}

/* The lines from `first` on, but for those that both end with. */
struct search {
    struct text *old, *new;
    int first, old_end, new_end;
    int64_t steps;
};

static bool is_same(struct search *search, int old, int new)
{
    size_t length = length_of(search->old, old);
    search->steps += 1 + (int64_t)length / 64;
    return length == length_of(search->new, new) &&
           memcmp(search->old->bytes + search->old->starts[old],
                  search->new->bytes + search->new->starts[new], length) == 0;
}

/* Row D has the farthest line of the old text that D edits reach, for each number of removals. */
static int *row_of(int *rows, int edits)
{
    return rows + (ptrdiff_t)edits * (edits + 1) / 2;
}

static bool came_by_addition(const int *before, int edits, int removals)
{
    return removals == 0 || (removals < edits && before[removals - 1] < before[removals]);
}

static void trace_back(const struct search *search, int *rows, int edits, int removals)
{
    for (; edits > 0; edits--) {
        const int *before = row_of(rows, edits - 1);
        if (came_by_addition(before, edits, removals))
            search->new->changed[before[removals] - removals + (edits - 1 - removals)] = true;
        else
            search->old->changed[before[--removals]] = true;
    }
}

static bool find_shortest(struct search *search, int *rows, int most)
{
    for (int edits = 0; edits <= most; edits++) {
        const int *before = row_of(rows, ABX_MAX(edits - 1, 0));
        for (int removals = 0; removals <= edits; removals++) {
            int old = edits == 0                                  ? search->first
                      : came_by_addition(before, edits, removals) ? before[removals]
                                                                  : before[removals - 1] + 1;
            int new = old - removals + (edits - removals);
            for (; old < search->old_end && new < search->new_end &&is_same(search, old, new);
                 old++)
                new ++;
            row_of(rows, edits)[removals] = old;
            if (old == search->old_end && new == search->new_end) {
                trace_back(search, rows, edits, removals);
                return true;
            }
            if (search->steps > MOST_STEPS)
                return false;
        }
    }
    return false;
}

static bool mark_changes(struct text *old, struct text *new)
{
    struct search search = {old, new, 0, old->count, new->count};
    while (search.first < ABX_MIN(old->count, new->count) &&
           is_same(&search, search.first, search.first))
        search.first++;
    for (; ABX_MIN(search.old_end, search.new_end) > search.first &&
           is_same(&search, search.old_end - 1, search.new_end - 1);
         search.old_end--)
        search.new_end--;
    int most = ABX_MIN(search.old_end + search.new_end - 2 * search.first, MOST_EDITS);
    ABX_AUTO_FREE int *rows = malloc((size_t)(most + 1) * (size_t)(most + 2) / 2 * sizeof *rows);
    search.steps = 0;
    if (rows && (ABX_MIN(search.old_end, search.new_end) == search.first ||
                 !find_shortest(&search, rows, most))) {
        memset(old->changed + search.first, true, (size_t)(search.old_end - search.first));
        memset(new->changed + search.first, true, (size_t)(search.new_end - search.first));
    }
    return rows;
}

static bool add_text_line(struct abx_buffer *patch, char sign, const struct text *text, int line)
{
    const char *bytes = text->bytes + text->starts[line];
    size_t length = length_of(text, line);
    return abx_buffer_add(patch, &sign, 1) && abx_buffer_add(patch, bytes, length) &&
           (bytes[length - 1] == '\n' || abx_add_line(patch, "\n\\ No newline at end of file\n"));
}

struct place {
    int old, new;
};

/* Moves over at most `most` lines that both have, and returns their number. */
static int skip_same(const struct text *old, const struct text *new, struct place *at, int most)
{
    int count = 0;
    for (; count < most && at->old < old->count && !old->changed[at->old] && !new->changed[at->new];
         count++)
        *at = (struct place){at->old + 1, at->new + 1};
    return count;
}

static struct place find_end_of_hunk(const struct text *old, const struct text *new,
                                     struct place at)
{
    for (;;) {
        while (old->changed[at.old])
            at.old++;
        while (new->changed[at.new])
            at.new ++;
        struct place ahead = at;
        if (skip_same(old, new, &ahead, 2 * CONTEXT + 1) > 2 * CONTEXT ||
            (!old->changed[ahead.old] && !new->changed[ahead.new])) {
            skip_same(old, new, &at, CONTEXT);
            return at;
        }
        at = ahead;
    }
}

static bool add_hunk(struct abx_buffer *patch, const struct text *old, const struct text *new,
                     struct place at, struct place end)
{
    bool added = abx_add_line(patch, "@@ -%d,%d +%d,%d @@\n", at.old + (end.old > at.old),
                              end.old - at.old, at.new + (end.new > at.new), end.new - at.new);
    while (added && (at.old < end.old || at.new < end.new)) {
        bool removal = old->changed[at.old];
        bool addition = !removal && new->changed[at.new];
        added = addition ? add_text_line(patch, '+', new, at.new)
                         : add_text_line(patch, removal ? '-' : ' ', old, at.old);
        at = (struct place){at.old + !addition, at.new + !removal};
    }
    return added;
}

bool abx_add_hunks(struct abx_buffer *patch, const struct abx_buffer *old,
                   const struct abx_buffer *new)
{
    ABX_CLEANUP(free_text) struct text from = {0};
    ABX_CLEANUP(free_text) struct text to = {0};
    bool added = split(&from, old) && split(&to, new) && mark_changes(&from, &to);
    for (struct place at = {0}; added;) {
        int context = skip_same(&from, &to, &at, INT32_MAX);
        if (!from.changed[at.old] && !to.changed[at.new])
            break;
        context = ABX_MIN(context, CONTEXT);
        struct place start = {at.old - context, at.new - context};
        at = find_end_of_hunk(&from, &to, at);
        added = add_hunk(patch, &from, &to, start, at);
    }
    return added;
}
