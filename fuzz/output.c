/* A guest's bytes: as a summary, on a terminal, and as a process's line in /proc. */
#include <agentbox.h>

#include "base/processes.h"
#include "base/text.h"
#include "screen.h"
#include "target.h"

static void summarise(const char *data, size_t size)
{
    size_t room = 1 + (size_t)(unsigned char)data[0] * 2;
    size_t half = size / 2;
    sandbox_result result = {
        .out = {data, half, half, half},
        .err = {data + half, size - half, size, (size - half) / 2},
        .message = "cancelled",
    };
    char *text = malloc(room);
    MUST(text);
    size_t length = sandbox_summary(&result, text, room);
    MUST(length == strlen(text) && abx_escaped_length(text, length, ABX_LINES) == length);
    MUST(room < 32 || strcmp(text + length - strlen("[cancelled]"), "[cancelled]") == 0);
    free(text);
}

static void show(const char *data, size_t size)
{
    struct screen screen = {.interactive = data[0] & 1};
    char *out = malloc(size + SCREEN_HELD);
    MUST(out);
    size_t length = screen_filter(&screen, data, size, out);
    MUST(length <= size && !memmem(out, length, "\033]", 2) && !memmem(out, length, "\033P", 2) &&
         !memmem(out, length, "\xc2\x9d", 2));
    free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct abx_process process;
    char *line = strndup((const char *)data, size);
    MUST(line);
    abx_process_parse(line, &process);
    free(line);
    if (size > 0) {
        summarise((const char *)data, size);
        show((const char *)data, size);
    }
    return 0;
}
