/* A result as bounded, clean text for a model. */
#include <agentbox.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

/* Room kept for each stream's line on what was left out, and for its last newline. */
enum {
    GAP_ROOM = 48
};

struct page {
    char *text;
    size_t used, size;
};

static size_t put(struct page *page, const char *text, size_t length, size_t room)
{
    size_t taken = 0;
    size_t size = ABX_MIN(room, page->size - page->used - 1) + 1;
    page->used += abx_escape(page->text + page->used, size, text, length, ABX_LINES, &taken);
    return taken;
}

static void put_string(struct page *page, const char *text)
{
    put(page, text, strlen(text), SIZE_MAX);
}

static void end_line(struct page *page)
{
    if (page->used > 0 && page->text[page->used - 1] != '\n')
        put_string(page, "\n");
}

/* The room that showing all of it takes, or anything above `most` if it takes more. */
static size_t room_needed(const sandbox_output *output, size_t most)
{
    if (output->length == 0)
        return 0;
    if (output->length / 2 > most)
        return most + 1;
    size_t gap = output->total > output->length ? GAP_ROOM : 1;
    return abx_escaped_length(output->data, output->length, ABX_LINES) + gap;
}

static void put_output(struct page *page, const sandbox_output *output, size_t room)
{
    bool whole = output->total <= output->length;
    if (whole && room_needed(output, room) <= room) {
        put(page, output->data, output->length, room);
        end_line(page);
        return;
    }
    if (room < GAP_ROOM || output->length == 0)
        return;

    room -= GAP_ROOM;
    size_t before = page->used;
    size_t head = put(page, output->data, whole ? output->length : output->cut, room - room / 2);
    room -= page->used - before;
    size_t from = whole ? head : output->cut;
    from += abx_escape_tail_start(output->data + from, output->length - from, room, ABX_LINES);

    char gap[GAP_ROOM];
    (void)snprintf(gap, sizeof gap, "[... %llu bytes left out ...]\n",
                   (unsigned long long)(output->total - head - (output->length - from)));
    end_line(page);
    put_string(page, gap);
    put(page, output->data + from, output->length - from, room);
    end_line(page);
}

struct section {
    const char *label;
    sandbox_output output;
    size_t room;
};

static sandbox_output output_of(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return (sandbox_output){text, length, length, length};
}

/* Each gets an equal share, and whatever the others don't need. */
static void share_out(struct section *sections, size_t count, size_t room)
{
    while (--count > 0) {
        size_t others = 0;
        size_t sharing = 1;
        for (size_t i = 0; i < count; i++) {
            others += room_needed(&sections[i].output, room);
            sharing += sections[i].output.length > 0;
        }
        size_t most = ABX_MAX(room / sharing, room - ABX_MIN(others, room));
        sections[count].room = ABX_MIN(room_needed(&sections[count].output, room), most);
        room -= sections[count].room;
    }
    sections[0].room = room;
}

size_t sandbox_summary(const sandbox_result *result, char *text, size_t size)
{
    struct page page = {text, 0, size};
    if (!text || size == 0)
        return 0;
    text[0] = '\0';
    if (!result)
        return 0;

    struct section sections[] = {
        {"", result->out},
        {"[stderr]\n", result->err},
        {"[value]\n", output_of(result->text)},
        {"[error]\n", output_of(result->raised ? result->raised->traceback : NULL)},
    };
    /* The ending always has its place, and comes last, where the guest's output can't follow it. */
    size_t fixed = strlen(result->message) + strlen("[]") + 1;
    for (size_t i = 0; i < ABX_COUNT(sections); i++)
        fixed += sections[i].output.length > 0 ? strlen(sections[i].label) : 0;
    share_out(sections, ABX_COUNT(sections), size > fixed ? size - fixed : 0);
    for (size_t i = 0; i < ABX_COUNT(sections); i++) {
        put_string(&page, sections[i].room > 0 ? sections[i].label : "");
        put_output(&page, &sections[i].output, sections[i].room);
    }
    put_string(&page, "[");
    put_string(&page, result->message);
    put_string(&page, "]");
    return page.used;
}
