/* The upstream_proxy option. Its text may hold a password, so no message repeats it. */
#include <string.h>

#include "net/hosts.h"
#include "policy/optional/network.h"
#include "policy/quantity.h"
#include "wire/sentry.h"

#define refuse(err, why) abx_refuse(err, "upstream_proxy", "upstream_proxy: %s", why)

static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = secure_getenv(*names);
        if (value && value[0])
            return value;
    }
    return NULL;
}

static int digit_of(char letter)
{
    const char *digits = "0123456789abcdef";
    const char *found = letter >= '0' ? strchr(digits, letter | 0x20) : NULL;
    return found ? (int)(found - digits) : -1;
}

static size_t undo_percents(uint8_t *plain, const char *text, size_t length)
{
    size_t used = 0;
    for (size_t at = 0; at < length; at++) {
        bool coded = text[at] == '%' && at + 2 < length && digit_of(text[at + 1]) >= 0 &&
                     digit_of(text[at + 2]) >= 0;
        plain[used++] =
            (uint8_t)(coded ? digit_of(text[at + 1]) * 16 + digit_of(text[at + 2]) : text[at]);
        at += coded ? 2 : 0;
    }
    return used;
}

/* `plain` is followed by two zeros. */
static void write_base64(char *text, const uint8_t *plain, size_t length)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < length; at += 3) {
        uint32_t bits = (uint32_t)plain[at] << 16 | (uint32_t)plain[at + 1] << 8 | plain[at + 2];
        for (size_t i = 0; i < 4; i++)
            *text++ = (char)(at + i <= length ? letters[bits >> (18 - 6 * i) & 0x3f] : '=');
    }
}

static int read_credentials(struct abx_route *route, const char *text, size_t length,
                            sandbox_error *err)
{
    uint8_t plain[512] = {0};
    if (length > sizeof plain - 3)
        return refuse(err, "the user and password are longer than 509 bytes");
    size_t used = undo_percents(plain, text, length);
    if (!memchr(text, ':', length))
        plain[used++] = ':';
    write_base64(route->credentials, plain, used);
    return 0;
}

static int read_url(struct abx_route *route, const char *url, sandbox_error *err)
{
    char scheme[8];
    const char *rest = strstr(url, "://");
    (void)snprintf(scheme, sizeof scheme, "%.*s", rest ? (int)(rest - url) : 4,
                   rest ? url : "http");
    if (!abx_is_word(scheme, "http"))
        return refuse(err, "only an http:// proxy can be used, not HTTPS or SOCKS");
    rest = rest ? rest + 3 : url + strspn(url, " ");
    const char *at = strrchr(rest, '@');
    if (at)
        ABX_TRY(read_credentials(route, rest, (size_t)(at - rest), err));
    rest = at ? at + 1 : rest;
    size_t length = strcspn(rest, "/ \r\n");
    if (abx_parse_host(&route->upstream, rest, length) ||
        route->upstream.kind == ABX_HOST_IS_DOMAIN ||
        rest[length + strspn(rest + length, "/ \r\n")])
        return refuse(err, "write http://HOST:PORT, http://USER:PASSWORD@HOST:PORT, or env");
    route->upstream.port = route->upstream.port ?: 80;
    return 0;
}

/* Not HTTP_PROXY, which a web server sets from a request's Proxy header. */
int abx_read_upstream(struct abx_route *route, const char *given, sandbox_error *err)
{
    if (!abx_is_word(given, "env"))
        return read_url(route, given, err);
    const char *url = first_set((const char *[]){"https_proxy", "HTTPS_PROXY", "http_proxy",
                                                 "all_proxy", "ALL_PROXY", NULL});
    const char *bypass = first_set((const char *[]){"no_proxy", "NO_PROXY", NULL}) ?: "";
    if (snprintf(route->bypass, sizeof route->bypass, "%s", bypass) >= (int)sizeof route->bypass)
        return refuse(err, "no_proxy is longer than 2047 bytes");
    return url ? read_url(route, url, err) : 0;
}
