/* A guest's bytes on the host: captured, escaped, in an error's message, and summed up. */
#include "base/error.h"
#include "base/text.h"
#include "host/capture.h"
#include "target.h"

static void capture_in_pieces(struct abx_capture *capture, struct input text, size_t piece)
{
    for (size_t at = 0; at < text.size; at += piece)
        MUST(
            abx_capture_add(capture, (const char *)text.data + at, ABX_MIN(piece, text.size - at)));
}

static void check_capture(const sandbox_output *output, struct input text, size_t limit)
{
    ABX_AUTO_FREE char *expected = head_and_tail((const char *)text.data, text.size, limit);
    MUST(output->total == text.size && output->length == ABX_MIN(text.size, limit));
    MUST(memcmp(output->data, expected, output->length + 1) == 0);
    MUST(output->cut == (text.size > limit ? limit - limit / 2 : text.size));
}

static void summarise(const sandbox_result *result, size_t room)
{
    ABX_AUTO_FREE char *text = malloc(room);
    MUST(text);
    size_t length = sandbox_summary(result, text, room);
    MUST(length == strlen(text) && is_clean(text, "\n\t"));
    MUST(room < 32 || strcmp(text + length - strlen("[cancelled]"), "[cancelled]") == 0);
}

static void capture_and_summarise(struct input *input)
{
    size_t limit = 1 + take_number(input) % 4096;
    size_t piece = 1 + take_number(input) % 4096;
    size_t room = 1 + take_number(input) % 4096;
    size_t split = take_number(input);
    split = ABX_MIN(split, input->size);
    struct input texts[] = {{input->data, split}, {input->data + split, input->size - split}};
    struct abx_capture captures[] = {{.limit = limit}, {.limit = limit}};
    sandbox_result result = {.message = "cancelled"};
    sandbox_output *outputs[] = {&result.out, &result.err};
    for (int i = 0; i < 2; i++) {
        capture_in_pieces(&captures[i], texts[i], piece);
        abx_capture_finish(&captures[i], outputs[i]);
        check_capture(outputs[i], texts[i], limit);
    }
    summarise(&result, room);
    abx_buffer_free(&captures[0].kept);
    abx_buffer_free(&captures[1].kept);
}

static void escape(struct input *input)
{
    enum abx_text_form form = take_byte(input) % 2 ? ABX_LINES : ABX_ONE_LINE;
    size_t room = 1 + take_number(input) % 4096;
    const char *text = (const char *)input->data;
    size_t whole = abx_escaped_length(text, input->size, form);
    size_t taken = 0;
    ABX_AUTO_FREE char *out = malloc(room);
    MUST(out);
    size_t length = abx_escape(out, room, text, input->size, form, &taken);
    MUST(length == strlen(out) && is_clean(out, form == ABX_LINES ? "\n\t" : ""));
    MUST(whole < room ? taken == input->size && length == whole : length + 4 >= room);

    size_t start = abx_escape_tail_start(text, input->size, room, form);
    MUST(start <= input->size && (whole > room || start == 0));
    MUST(abx_escaped_length(text + start, input->size - start, form) <= room);
}

static void describe(struct input *input)
{
    ABX_AUTO_FREE char *step = take_text(input);
    ABX_AUTO_FREE char *path = take_long_text(input);
    sandbox_error err;
    errno = ENOENT;
    check_error(abx_fail_file(&err, step, "read %s", path), &err);
    const char *cause = abx_errno_text(ENOENT);
    MUST(strcmp(err.message + strlen(err.message) - strlen(cause), cause) == 0);
}

static void relay(struct input *input)
{
    sandbox_error received;
    sandbox_error err;
    take_bytes(input, &received, sizeof received);
    int status = abx_relay_error(&err, &received);
    check_error(status, &err);
    MUST(status != SANDBOX_ERR_AGAIN); /* or a caller would try for ever */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {capture_and_summarise, escape, describe, relay};
    struct input input = {data, size};
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    return 0;
}
