#include "proxy/inspect.h"

#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "wire/sentry.h"

void abx_check_claim(struct abx_inspection *inspection, const char *text, size_t length)
{
    struct abx_host host;
    if (!abx_parse_host(&host, text, length) && host.kind == ABX_HOST_IS_NAME &&
        strcmp(host.name, inspection->name) == 0 && text[0] != '[')
        return;
    inspection->cause = ABX_NAME_MISMATCH;
    length = ABX_MIN(length, sizeof inspection->claimed - 1);
    memcpy(inspection->claimed, text, length);
    inspection->claimed[length] = '\0';
}

/* As lenient as any server: it is what they might take for a request that has to be checked. */
static bool may_be_http(const char *line, size_t length)
{
    size_t at = 0;
    while (at < length && abx_is_token(line[at]))
        at++;
    return at == length || (line[at] != '\0' && strchr(" \t\v\f\r", line[at]));
}

/* Some servers take a request with no version, or with another protocol's. */
static bool looks_like_a_request(const char *line, size_t length)
{
    const char *const blanks = " \t\v\f\r";
    size_t at = 0;
    for (size_t i = 0; i + 5 <= length; i++)
        if (strncasecmp(line + i, "HTTP/", 5) == 0)
            return true;
    while (at < length &&
           ((line[at] >= 'A' && line[at] <= 'Z') || line[at] == '-' || line[at] == '_'))
        at++;
    if (at == 3 && strncmp(line, "GET", 3) == 0)
        return true;
    if (at == 0 || line[at] == '\0' || !strchr(blanks, line[at]))
        return false;
    at += strspn(line + at, blanks); /* the line ends in a newline, which stops these */
    size_t scheme = strcspn(line + at, ": \n");
    return line[at] == '/' || line[at] == '*' || strncmp(line + at + scheme, ":/", 2) == 0;
}

/*
 * Some protocols never end a line, so these bytes can't be held back. No server acts on a request
 * before its first line ends, and by then the copy has been judged.
 */
static size_t take_first_line(struct abx_inspection *inspection, const char *data, size_t length)
{
    if (inspection->line_length == 0 && data[0] != '\0' && strchr(" \t\v\f\r\n", data[0]))
        return 1;
    const char *end = memchr(data, '\n', length);
    size_t taken = end ? (size_t)(end - data) + 1 : length;
    size_t kept = ABX_MIN(taken, sizeof inspection->line - inspection->line_length);
    memcpy(inspection->line + inspection->line_length, data, kept);
    inspection->line_length += kept;

    bool possible = may_be_http(inspection->line, inspection->line_length);
    if (possible && kept < taken) {
        inspection->cause = ABX_BAD_PROTOCOL;
    } else if (possible && end && looks_like_a_request(inspection->line, inspection->line_length)) {
        inspection->phase = ABX_REQUEST_LINE;
        abx_inspect_http(inspection, inspection->line, inspection->line_length);
    } else if (!possible || end) {
        inspection->phase = ABX_OPAQUE;
    }
    return taken;
}

enum guess {
    NOT_TLS,
    TOO_EARLY,
    TLS
};

/*
 * A database's first bytes are often a length, which can pass for a record's type. But some servers
 * take a hello with any version below 16, or one that follows a warning.
 */
static enum guess guess_tls(const uint8_t *data, size_t length)
{
    if (data[0] < ABX_TLS_FIRST_TYPE || data[0] > ABX_TLS_LAST_TYPE ||
        (length > 1 && data[1] >= 16))
        return NOT_TLS;
    if (length < 6)
        return TOO_EARLY;
    unsigned size = (unsigned)data[3] << 8 | data[4];
    bool hello = data[0] == ABX_TLS_HANDSHAKE && size > 0 && data[5] == ABX_TLS_CLIENT_HELLO;
    return data[1] == 3 || hello || (data[0] == ABX_TLS_ALERT && size == 2) ? TLS : NOT_TLS;
}

static size_t take_piece(struct abx_inspection *inspection, char *data, size_t length)
{
    bool web = inspection->port == 80 || inspection->port == 443;
    enum guess guess =
        inspection->phase == ABX_OPENING ? guess_tls((uint8_t *)data, length) : NOT_TLS;
    if (guess != NOT_TLS)
        return guess == TLS ? abx_inspect_hello(inspection, (uint8_t *)data, length) : 0;
    if (inspection->phase == ABX_OPENING)
        inspection->phase = web ? ABX_REQUEST_LINE : ABX_FIRST_LINE;
    if (inspection->phase == ABX_REQUEST_LINE && inspection->websocket && inspection->switched)
        inspection->phase = ABX_OPAQUE;
    if (inspection->phase == ABX_FIRST_LINE)
        return take_first_line(inspection, data, length);
    return inspection->phase == ABX_OPAQUE ? length : abx_inspect_http(inspection, data, length);
}

size_t abx_inspect(struct abx_inspection *inspection, char *data, size_t length)
{
    size_t passed = 0;
    for (size_t piece = 1; piece > 0 && passed < length && !inspection->cause; passed += piece)
        piece = take_piece(inspection, data + passed, length - passed);
    return inspection->cause ? 0 : passed;
}
