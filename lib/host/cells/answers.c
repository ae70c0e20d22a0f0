#include "host/cells/answers.h"

#include <string.h>

#include "base/cleanup.h"

#define TYPE_MARKS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/+-._"

enum {
    LONGEST_NAME = 128, /* of a type or a tool, with its NUL */
    LARGEST_ERROR = 64 << 10
};

struct display {
    sandbox_display public;
    sandbox_format *formats[ABX_MAX_FORMATS + 1];
    size_t count;
};

static struct display *latest(const struct abx_answers *answers)
{
    return answers->count > 0 ? (struct display *)answers->displays[answers->count - 1] : NULL;
}

bool abx_answers_expect(const struct abx_answers *answers, struct abx_frame header)
{
    switch (header.kind) {
    case ABX_FRAME_HELLO:
        return header.length == 0 && !answers->greeted;
    case ABX_FRAME_DISPLAY:
    case ABX_FRAME_VALUE:
        return header.length == 0 && answers->count < ABX_MAX_DISPLAYS;
    case ABX_FRAME_FORMAT:
        return latest(answers) && latest(answers)->count < ABX_MAX_FORMATS &&
               header.length <= answers->room + LONGEST_NAME;
    case ABX_FRAME_ERROR:
        return !answers->raised.name && header.length <= LARGEST_ERROR;
    case ABX_FRAME_CALL:
        return header.length <= ABX_LARGEST_MESSAGE + LONGEST_NAME;
    case ABX_FRAME_DONE:
        return header.length == sizeof answers->cpu_time + 1;
    default:
        return false;
    }
}

/* A copy that ends with a NUL, after `before` bytes for the caller. */
static void *copy_of(const char *body, size_t length, size_t before)
{
    char *copy = malloc(before + length + 1);
    if (copy) {
        memcpy(copy + before, body, length);
        copy[before + length] = '\0';
    }
    return copy;
}

/* The length of a first field that is a name, or 0. */
static size_t name_length(const char *body, size_t length)
{
    const char *end = memchr(body, '\0', ABX_MIN(length, LONGEST_NAME));
    return end && body + strspn(body, TYPE_MARKS) == end ? (size_t)(end - body) : 0;
}

static int add_display(struct abx_answers *answers, bool is_value)
{
    sandbox_display **list =
        realloc(answers->displays, (answers->count + 2) * sizeof(sandbox_display *));
    if (!list)
        return ENOMEM;
    answers->displays = list;
    struct display *display = calloc(1, sizeof *display);
    list[answers->count] = (sandbox_display *)display;
    if (!display)
        return ENOMEM;
    display->public = (sandbox_display){(const sandbox_format *const *)display->formats, is_value};
    list[++answers->count] = NULL;
    return 0;
}

static int add_format(struct abx_answers *answers, const char *body, size_t length)
{
    struct display *display = latest(answers);
    size_t name = name_length(body, length);
    if (!display || name == 0 || length - name - 1 > answers->room)
        return EBADMSG;
    sandbox_format *format = copy_of(body, length, sizeof *format);
    if (!format)
        return ENOMEM;
    const char *type = (const char *)(format + 1);
    *format = (sandbox_format){type, type + name + 1, length - name - 1};
    answers->room -= format->length;
    display->formats[display->count++] = format;
    if (display->public.is_value && strcmp(type, "text/plain") == 0)
        answers->text = format->data;
    return 0;
}

static int add_error(struct abx_answers *answers, const char *body, size_t length)
{
    const char *first = memchr(body, '\0', length);
    const char *second =
        first ? memchr(first + 1, '\0', length - (size_t)(first + 1 - body)) : NULL;
    if (!second)
        return EBADMSG;
    const char *copy = copy_of(body, length, 0);
    if (!copy)
        return ENOMEM;
    answers->raised = (sandbox_raised){copy, copy + (first + 1 - body), copy + (second + 1 - body)};
    return 0;
}

int abx_answers_add(struct abx_answers *answers, struct abx_frame header, const char *body)
{
    answers->greeted = true;
    switch (header.kind) {
    case ABX_FRAME_HELLO:
        return 0;
    case ABX_FRAME_DISPLAY:
    case ABX_FRAME_VALUE:
        return add_display(answers, header.kind == ABX_FRAME_VALUE);
    case ABX_FRAME_FORMAT:
        return add_format(answers, body, header.length);
    case ABX_FRAME_ERROR:
        return add_error(answers, body, header.length);
    default:
        memcpy(&answers->cpu_time, body, sizeof answers->cpu_time);
        answers->truncated = body[sizeof answers->cpu_time] != 0;
        answers->done = true;
        return 0;
    }
}

int abx_read_call(char **call, struct abx_frame header, const char *body, const char *tools)
{
    char spaced[LONGEST_NAME + 2];
    size_t name = name_length(body, header.length);
    (void)snprintf(spaced, sizeof spaced, " %.*s ", (int)name, body);
    if (name == 0 || !strstr(tools, spaced) ||
        memchr(body + name + 1, '\0', header.length - name - 1))
        return EBADMSG;
    *call = copy_of(body, header.length, 0);
    return *call ? 0 : ENOMEM;
}

void abx_answers_free(struct abx_answers *answers)
{
    if (!answers)
        return;
    for (; answers->count > 0; answers->count--) {
        struct display *display = latest(answers);
        while (display->count > 0)
            free(display->formats[--display->count]);
        free(display);
    }
    free(answers->displays);
    free((char *)answers->raised.name);
    free(answers);
}
