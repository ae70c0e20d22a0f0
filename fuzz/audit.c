/* The command's reading of an audit log, and how it writes a guest's text for people and as JSON.
 */
#include <search.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "../bindings/cli/audit.c"
#include "target.h"

static jmp_buf failed;

void fail(const char *format, ...)
{
    (void)format;
    longjmp(failed, 1); // NOLINT(cert-err52-cpp)
}

void fail_errno(const char *step, const char *format, ...)
{
    broken(step, 0, format);
}

static void keep(void *row)
{
    (void)row;
}

static void free_summary(struct summary *summary)
{
    tdestroy(summary->alive, free);
    for (struct tally *tally = summary->tables; tally < summary->tables + TABLES; tally++) {
        tdestroy(tally->index, keep);
        while (tally->count > 0)
            free(tally->rows[--tally->count]);
    }
}

static void summarise(struct reading *reading)
{
    struct line line;
    unsigned long long taken = 0;
    begin_summary(&reading->summary);
    for (; next_line(&reading->lines, &line); taken++)
        take_line(reading, &line);
    MUST(taken ==
         reading->summary.records + reading->damaged + reading->newer + (reading->cut_line > 0));
    if (setjmp(failed) == 0) // NOLINT(cert-err52-cpp)
        conclude(reading);
}

static void read_log(const char *log, FILE *out)
{
    static struct reading reading;
    FILE *usual = stdout;
    memset(&reading, 0, sizeof reading);
    reading.lines.name = "log";
    reading.lines.fd = memfd_create("log", MFD_CLOEXEC);
    MUST(pwrite(reading.lines.fd, log, strlen(log), 0) == (ssize_t)strlen(log));
    stdout = out;
    summarise(&reading);
    stdout = usual;
    free_summary(&reading.summary);
    close(reading.lines.fd);
}

/* Jansson takes no lone surrogate, so only UTF-8 can be read back. */
static void check_json(const char *text)
{
    char *written = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&written, &length);
    put_json_bytes(out, text);
    MUST(fclose(out) == 0);
    json_t *given = json_string(text);
    json_t *back = json_loadb(written, length, JSON_DECODE_ANY, NULL);
    MUST(given ? json_equal(given, back) : strstr(written, "\\udc") != NULL);
    json_decref(given);
    json_decref(back);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    bool is_log = take_byte(&input) % 2 == 0;
    char *text = take_long_text(&input);
    char *shown = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&shown, &length);
    if (is_log) {
        read_log(text, out);
    } else {
        put_escaped(out, (const char *)data, size, false);
        check_json(text);
    }
    MUST(fclose(out) == 0 && strlen(shown) == length && is_clean(shown, is_log ? "\n" : ""));
    free(shown);
    free(text);
    return 0;
}
