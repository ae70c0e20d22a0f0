#include "policy/file/settings.h"

#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/file/textfile.h"

/* lib/CMakeLists.txt gives the library's own copy of inih these names. */
#define INI_API __attribute__((visibility("hidden")))
#define ini_parse_stream abx_ini_parse_stream
#define ini_allow_inline_comments abx_ini_allow_inline_comments
#define ini_allow_multiline abx_ini_allow_multiline
#define ini_initial_alloc abx_ini_initial_alloc
#define ini_use_stack abx_ini_use_stack
#include <ini.h>

#define BLANKS " \t"

enum {
    LINE_ROOM = 2 * ABX_LARGEST_TEXT_FILE /* UTF-16 can grow by half as it is converted */
};

struct reading {
    const char *rest;
    unsigned line;
    unsigned failed_line; /* where `failure` arose, or 0 */
    sandbox_error failure;
    abx_setting_handler *handle;
    void *context;
};

/* inih would cut a comment out of a quoted value, join indented lines and split long ones. */
static void configure_inih(void)
{
#ifndef ABX_INIH_PRESET
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    ini_use_stack = false;
    ini_initial_alloc = LINE_ROOM;
#endif
}

static void note_failure(struct reading *reading, int status)
{
    if (status < 0)
        reading->failed_line = reading->line;
}

static bool is_hard_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

/* Text copied from a web page has no-break spaces. Those inside a value stay. */
static void soften_spaces(char *line)
{
    const char *sign = line + strcspn(line, "=");
    char *at = line;
    for (; *at && (at <= sign || strchr(BLANKS, *at) || is_hard_space(at)); at++)
        if (is_hard_space(at))
            at[0] = at[1] = ' ';
    for (char *end = at + strlen(at); end > at; *--end = '\0') {
        if (end - at >= 2 && is_hard_space(end - 2))
            *--end = '\0';
        else if (!strchr(BLANKS, end[-1]))
            break;
    }
}

/* A lone CR ends a line too, or a comment before one would hide the rest of the file. */
static char *next_line(char *line, int room, void *context)
{
    struct reading *reading = context;
    size_t length = strcspn(reading->rest, "\r\n");
    if (!reading->rest[0] || reading->failed_line)
        return NULL;
    reading->line++;
    if (length >= (size_t)room) {
        note_failure(reading, abx_refuse(&reading->failure, "policy", "the line is too long"));
        return NULL;
    }
    memcpy(line, reading->rest, length);
    line[length] = '\0';
    soften_spaces(line);
    reading->rest += length;
    reading->rest += *reading->rest == '\r';
    reading->rest += *reading->rest == '\n';
    return line;
}

static int pass_on(struct reading *reading, const char *section, const char *name,
                   const char *value, sandbox_error *err)
{
    if (section[0])
        return abx_refuse(err, "policy", "a policy has no sections; remove the [%s] above",
                          section);
    ABX_AUTO_FREE char *copy = strdup(value);
    if (!copy)
        return abx_no_memory(err);
    return reading->handle(reading->context, &(struct abx_setting){name, copy, reading->line}, err);
}

static int take_setting(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    note_failure(reading, pass_on(reading, section, name, value, &reading->failure));
    return true;
}

int abx_read_settings(const char *path, abx_setting_handler *handle, void *context,
                      sandbox_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    ABX_AUTO_BUFFER text = {0};
    ABX_TRY(abx_read_text_file(&text, path, err));
    pthread_once(&once, configure_inih);

    struct reading reading = {.rest = text.data, .handle = handle, .context = context};
    const sandbox_error *failure = &reading.failure;
    int malformed = ini_parse_stream(next_line, &reading, take_setting, &reading);
    if (malformed < 0)
        return abx_no_memory(err);
    if (malformed > 0) /* not shown, since it may be part of a secret */
        return abx_refuse(err, "policy", "%s:%d: write name = value, or start a comment with #",
                          path, malformed);
    if (!reading.failed_line)
        return 0;
    return abx_fail(err, failure->kind, failure->errnum, failure->step, "%s:%u: %s", path,
                    reading.failed_line, failure->message);
}

bool abx_is_quote(char letter)
{
    return letter == '"' || letter == '\'';
}

static int cut_quotes(char *value, const char *name, sandbox_error *err)
{
    const char *end = strchr(value + 1, value[0]);
    if (!end)
        return abx_refuse(err, name, "%s: the quote isn't closed on this line", name);
    char after = end[1 + strspn(end + 1, BLANKS)];
    if (after && after != '#')
        return abx_refuse(err, name,
                          "%s: text follows the closing quote; there are no escapes, so put a "
                          "quote inside the other kind",
                          name);
    size_t length = (size_t)(end - value) - 1;
    memmove(value, value + 1, length);
    value[length] = '\0';
    return 0;
}

static void cut_comment(char *value)
{
    char *end = value;
    for (char *at = value; *at && (*at != '#' || (at == end && at != value)); at++)
        if (!strchr(BLANKS, *at))
            end = at + 1;
    *end = '\0';
}

int abx_unwrap_value(char *value, const char *name, sandbox_error *err)
{
    static const char *const curly[] = {"\u2018", "\u201c", "\u201e"};
    for (size_t i = 0; i < ABX_COUNT(curly); i++)
        if (strncmp(value, curly[i], strlen(curly[i])) == 0)
            return abx_refuse(err, name, "%s: write straight quotes, not curly ones", name);
    if (abx_is_quote(value[0]))
        ABX_TRY(cut_quotes(value, name, err));
    else
        cut_comment(value);
    if (abx_escaped_length(value, strlen(value), ABX_LINES) != strlen(value))
        return abx_refuse(err, name,
                          "%s: the value has a control character or isn't UTF-8; save the file as "
                          "UTF-8",
                          name);
    return 0;
}
