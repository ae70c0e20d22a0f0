/*
 * Follows a stream of HTTP/1 requests (RFC 9112), a line at a time. Wherever servers differ on
 * where a request ends, one could hide inside another, so only the plainest form is let through.
 */
#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "proxy/inspect.h"

bool abx_is_token(char letter)
{
    return letter > ' ' && letter < 0x7f && !strchr("\"(),/:;<=>?@[\\]{}", letter);
}

static size_t token_length(const char *text)
{
    size_t length = 0;
    while (abx_is_token(text[length]))
        length++;
    return length;
}

static bool is(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static bool read_number(const char *text, size_t length, int base, uint64_t *value)
{
    *value = strtoull(text, NULL, base);
    return length > 0 && length <= 15 &&
           strspn(text, base == 10 ? "0123456789" : "0123456789abcdefABCDEF") == length;
}

/* Each of these gets a line that has no control character but tabs, and ends at its CR. */

static bool take_request_line(struct abx_inspection *inspection, const char *line)
{
    size_t method = token_length(line);
    if (method == 0 || line[method] != ' ' || is(line, method, "CONNECT"))
        return false;
    const char *target = line + method + 1;
    const char *version = target + strcspn(target, " \t\r");
    bool old = strncmp(version, " HTTP/1.0\r", 10) == 0;
    if (!old && strncmp(version, " HTTP/1.1\r", 10) != 0)
        return false;
    inspection->requests++;
    inspection->request = (struct abx_request){.old = old};
    inspection->phase = ABX_HEADERS;
    if (strncasecmp(target, "http://", 7) != 0)
        return target[0] == '/' || strncmp(target, "* ", 2) == 0;
    abx_check_claim(inspection, target + 7, strcspn(target + 7, "/ "));
    return true;
}

/* After any other switch, as to HTTP/2, requests could no longer be followed. Misspelt, the header
 * is ignored, and the client carries on without. */
static void take_upgrade(struct abx_inspection *inspection, char *line, bool websocket)
{
    if (websocket && inspection->requests == 1)
        inspection->websocket = true;
    else
        line[0] = 'X';
}

static bool take_header(struct abx_inspection *inspection, char *line, size_t length)
{
    struct abx_request *request = &inspection->request;
    size_t name = token_length(line);
    if (name == 0 || line[name] != ':')
        return false;
    const char *value = line + name + 1 + strspn(line + name + 1, " \t");
    size_t size = length - (size_t)(value - line);
    while (size > 0 && (value[size - 1] == ' ' || value[size - 1] == '\t'))
        size--;

    bool framed = request->has_length || request->chunked;
    if (is(line, name, "Host")) {
        abx_check_claim(inspection, value, size);
        return !request->has_host && (request->has_host = true);
    }
    if (is(line, name, "Content-Length"))
        return !framed && (request->has_length = read_number(value, size, 10, &inspection->left));
    if (is(line, name, "Transfer-Encoding"))
        return !framed && !request->old && (request->chunked = is(value, size, "chunked"));
    if (is(line, name, "Upgrade"))
        take_upgrade(inspection, line, is(value, size, "websocket"));
    return true;
}

static bool end_headers(struct abx_inspection *inspection)
{
    if (!inspection->request.has_host)
        abx_check_claim(inspection, "", 0);
    inspection->phase = inspection->request.chunked ? ABX_CHUNK_SIZE
                        : inspection->left > 0      ? ABX_BODY
                                                    : ABX_REQUEST_LINE;
    return true;
}

static bool take_line(struct abx_inspection *inspection, char *line, size_t length)
{
    switch (inspection->phase) {
    case ABX_REQUEST_LINE:
        return length == 0 || take_request_line(inspection, line);
    case ABX_HEADERS:
        return length == 0 ? end_headers(inspection) : take_header(inspection, line, length);
    case ABX_CHUNK_SIZE:
        if (!read_number(line, length, 16, &inspection->left))
            return false;
        inspection->phase = inspection->left > 0 ? ABX_CHUNK : ABX_TRAILERS;
        return true;
    case ABX_CHUNK_END:
        inspection->phase = ABX_CHUNK_SIZE;
        return length == 0;
    default:
        inspection->phase = length == 0 ? ABX_REQUEST_LINE : ABX_TRAILERS;
        return length == 0 || take_header(inspection, line, length);
    }
}

static bool is_plain_line(const char *line, size_t length)
{
    for (size_t i = 0; i + 2 < length; i++)
        if (((unsigned char)line[i] < ' ' && line[i] != '\t') || line[i] == 0x7f)
            return false;
    return length >= 2 && line[length - 2] == '\r';
}

size_t abx_inspect_http(struct abx_inspection *inspection, char *data, size_t length)
{
    if (inspection->phase == ABX_BODY || inspection->phase == ABX_CHUNK) {
        size_t part = ABX_MIN(length, inspection->left);
        inspection->left -= part;
        if (inspection->left == 0)
            inspection->phase = inspection->phase == ABX_BODY ? ABX_REQUEST_LINE : ABX_CHUNK_END;
        return part;
    }
    char *end = memchr(data, '\n', length);
    if (!end) { /* what can't become a line needn't be waited for */
        if (!abx_is_token(data[0]) && data[0] != '\r')
            inspection->cause = ABX_BAD_PROTOCOL;
        return 0;
    }
    size_t whole = (size_t)(end - data) + 1;
    *end = '\0';
    if (!is_plain_line(data, whole) || !take_line(inspection, data, whole - 2))
        inspection->cause = inspection->cause ?: ABX_BAD_PROTOCOL;
    *end = '\n';
    return whole;
}
