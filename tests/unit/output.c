/* What is done to a guest's bytes before anyone sees them. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/error.h"
#include "base/processes.h"
#include "base/text.h"
#include "host/capture.h"
#include "screen.h"

Test(output, capture_keeps_both_ends_for_any_limit_and_chunk)
{
    const char *text = "abcdefghijklmnopqrstuvwxyz0123456789";
    for (size_t limit = 1; limit < 40; limit++) {
        for (size_t chunk = 1; chunk <= 36; chunk++) {
            struct abx_capture capture = {.limit = limit};
            sandbox_output got;
            for (size_t at = 0; at < 36; at += chunk)
                abx_capture_add(&capture, text + at, ABX_MIN(chunk, 36 - at));
            abx_capture_finish(&capture, &got);
            size_t tail = got.length - got.cut;
            if (got.total != 36 || got.length != ABX_MIN(limit, 36) ||
                tail != (limit < 36 ? limit / 2 : 0) || memcmp(got.data, text, got.cut) != 0 ||
                strcmp(got.data + got.cut, text + 36 - tail) != 0)
                cr_assert_fail("limit %zu, chunk %zu: %s", limit, chunk, got.data);
            abx_buffer_free(&capture.kept);
        }
    }
}

Test(output, escaping_keeps_text_and_spells_out_the_rest)
{
    const char text[] = "é€\t\r\n\x1b\xc2\x9b\xc0\xaf\xed\xa0\x80\xe2\x82";
    char out[128];
    abx_escape(out, sizeof out, text, sizeof text - 1, ABX_LINES, NULL);
    cr_assert_str_eq(out, "é€\t\n\\x1b\\xc2\\x9b\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
    abx_escape(out, sizeof out, "a\nb", 3, ABX_ONE_LINE, NULL);
    cr_assert_str_eq(out, "a\\x0ab");
    abx_escape(out, sizeof out, "a\U000e0041", 5, ABX_LINES, NULL);
    cr_assert_str_eq(out, "a\\xf3\\xa0\\x81\\x81");
    abx_escape(out, 5, text, sizeof text - 1, ABX_LINES, NULL);
    cr_assert_str_eq(out, "é");
}

Test(output, a_summary_has_head_tail_and_ending_within_its_size)
{
    static char big[100000];
    char text[400];
    memset(big, '.', sizeof big);
    big[0] = '<';
    big[sizeof big - 1] = '>';
    sandbox_result result = {.out = {big, sizeof big, sizeof big, sizeof big},
                             .err = {"why", 3, 3, 3},
                             .message = "exited with status 1"};
    size_t length = sandbox_summary(&result, text, sizeof text);
    cr_assert(length == strlen(text) && length > 300 && text[0] == '<', "%s", text);
    cr_assert(strstr(text, "bytes left out") &&
                  strstr(text, ".>\n[stderr]\nwhy\n[exited with status 1]"),
              "%s", text);
}

Test(output, a_long_error_keeps_its_cause)
{
    sandbox_error err;
    abx_describe(&err, SANDBOX_ERR_FILE, 0, "read", "read %2000s: the cause", "name");
    cr_assert(strncmp(err.message, "read ", 5) == 0 && strstr(err.message, "name: the cause"));
}

Test(output, a_process_name_cannot_pose_as_fields)
{
    struct abx_process process;
    cr_assert(abx_process_parse("7 (a) Z 1 1 ) S 5 7 7 0 -1 0 0 0 0 0 1 2 3 4 20 0 2 0 9 9 10 0",
                                &process));
    cr_assert(process.pid == 7 && process.parent == 5 && process.alive && process.threads == 2);
}

static const char *shown(bool interactive, const char *text)
{
    static char out[256];
    struct screen screen = {.interactive = interactive};
    size_t used = 0;
    for (; *text; text++) /* a byte at a time, as a guest could send them */
        used += screen_filter(&screen, text, 1, out + used);
    out[used] = '\0';
    return out;
}

Test(output, a_terminal_gets_drawing_but_no_commands)
{
    const char *drawing = "£é\033[1;31m\033[2J\033[5;5H\033[?1049h\033(B\033[6n\r\n";
    cr_assert_str_eq(shown(true, drawing), drawing);
    cr_assert_str_eq(shown(false, drawing), "£é\033[1;31m\r\n");
    cr_assert_str_eq(shown(true, "a\033]0;title\ab\033P$qm\033\\c\033[21td\xc2\x9b"
                                 "e\033[>cf\x05g\033Zh"),
                     "abcdefgh");
    cr_assert_str_eq(shown(true, "\033\033]52;c;x\a\033\x01]b"), "]b");
}

Test(output, a_terminal_is_put_back_as_it_was)
{
    const char *text = "\033[?1049;1000h\033[?25l\033[?1000l\033[?1004h\033[8m\x9b€";
    char out[256] = "";
    struct screen screen = {.interactive = true};
    screen_filter(&screen, text, strlen(text), out);
    cr_assert_str_eq(out, "\033[?1049;1000h\033[?25l\033[?1000l\033[8m€");
    screen_restore(&screen, out);
    cr_assert_str_eq(out, "\033[m\033[?25h\033[?1049l");
}
