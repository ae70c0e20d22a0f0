#include "proxy/upstream.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "wire/sentry.h"

/* Byte by byte, since a server that speaks first may be right behind it. */
static int read_status(int upstream, int64_t deadline)
{
    char head[8192] = "";
    for (size_t used = 0; used < 4 || strcmp(head + used - 4, "\r\n\r\n") != 0; used++) {
        errno = used + 1 == sizeof head ? EPROTO : ETIMEDOUT;
        if (used + 1 == sizeof head || abx_poll_one(upstream, POLLIN, deadline) <= 0)
            return -1;
        errno = ECONNRESET;
        if (read(upstream, head + used, 1) != 1)
            return -1;
    }
    errno = EPROTO;
    if (strncmp(head, "HTTP/1.", 7) != 0 || head[8] != ' ' || strspn(head + 9, "0123456789") != 3)
        return -1;
    return (int)strtol(head + 9, NULL, 10);
}

int abx_open_tunnel(int upstream, const struct abx_route *route, const char *target, uint16_t port,
                    int64_t deadline)
{
    char authority[ABX_NAME_SIZE + 16];
    char request[2 * sizeof authority + sizeof route->credentials + 96];
    bool v6 = strchr(target, ':');
    bool known = route->credentials[0];
    (void)snprintf(authority, sizeof authority, "%s%s%s:%u", v6 ? "[" : "", target, v6 ? "]" : "",
                   port);
    int length = snprintf(request, sizeof request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s%s%s\r\n",
                          authority, authority, known ? "Proxy-Authorization: Basic " : "",
                          route->credentials, known ? "\r\n" : "");
    ABX_TRY(abx_write_all(upstream, request, (size_t)length));
    return read_status(upstream, deadline);
}

bool abx_bypasses(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        struct abx_host host;
        list += list[0] == '.';
        length = strcspn(list, ", ");
        if ((length == 1 && list[0] == '*') ||
            (!abx_parse_host(&host, list, length) &&
             (strcmp(name, host.name) == 0 || abx_is_beneath(name, host.name))))
            return true;
    }
    return false;
}
