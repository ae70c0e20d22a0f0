#include "proxy/dial.h"

#include <fcntl.h>
#include <netdb.h>
#include <nss.h>
#include <resolv.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "proxy/upstream.h"
#include "wire/sentry.h"

/* An address that has others after it isn't waited for long: IPv6 is often a dead end. */
#define CONNECT_TIME (30 * ABX_SECOND)
#define SHORT_CONNECT_TIME (3 * ABX_SECOND)

struct candidates {
    size_t count;
    struct abx_address list[16];
};

const char *const abx_resolver_files[] = {"/etc/hosts", "/etc/resolv.conf", "/etc/host.conf",
                                          "/etc/gai.conf", NULL};

/* No other name service is loaded, and a resolv.conf that is replaced later couldn't be read. */
int abx_prepare_resolver(void)
{
    ABX_TRY(setenv("RES_OPTIONS", "no-reload", 1));
    ABX_TRY(__nss_configure_lookup("hosts", "files dns"));
    return res_init();
}

static int fail(struct abx_attempt *attempt, enum abx_cause cause, const char *detail)
{
    attempt->cause = cause;
    (void)snprintf(attempt->detail, sizeof attempt->detail, "%s", detail);
    return -1;
}

/* With the host's search list, the guest's name would become others that nobody allowed. */
static int resolve(struct candidates *found, const char *name, bool search,
                   struct abx_attempt *attempt)
{
    struct addrinfo *first = NULL;
    found->count = abx_parse_address(name, found->list);
    if (found->count > 0)
        return 0;
    if (res_init() < 0)
        return fail(attempt, ABX_UNREACHABLE, abx_errno_text(errno));
    if (!search)
        _res.options &= ~(unsigned long)(RES_DNSRCH | RES_DEFNAMES);
    int status = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &first);
    if (status != 0)
        return fail(attempt, ABX_UNREACHABLE, gai_strerror(status));
    for (const struct addrinfo *one = first; one && found->count < ABX_COUNT(found->list);
         one = one->ai_next) {
        union abx_socket_address address = {0};
        memcpy(&address, one->ai_addr, ABX_MIN(one->ai_addrlen, sizeof address));
        found->list[found->count++] = abx_endpoint_of(&address).address;
    }
    freeaddrinfo(first);
    return 0;
}

static int connect_to(struct abx_endpoint endpoint, int64_t patience)
{
    union abx_socket_address address;
    socklen_t size = abx_socket_address_of(endpoint, &address);
    ABX_AUTO_FD server =
        socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server < 0 || (connect(server, &address.any, size) < 0 && errno != EINPROGRESS))
        return -1;
    int errnum = ETIMEDOUT;
    if (abx_poll_one(server, POLLOUT, abx_after(patience)) > 0)
        ABX_TRY(getsockopt(server, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof errnum}));
    errno = errnum;
    return errnum != 0 || fcntl(server, F_SETFL, 0) < 0 ? -1 : abx_take_fd(&server);
}

static int64_t patience_for(const struct candidates *found, size_t index)
{
    return index + 1 < found->count ? SHORT_CONNECT_TIME : CONNECT_TIME;
}

/* The upstream proxy is the caller's choice, and so may be anywhere. */
static int tunnel_to(const struct abx_route *route, const char *target, struct abx_attempt *attempt)
{
    struct candidates found;
    ABX_AUTO_FD upstream = -1;
    ABX_TRY(resolve(&found, route->upstream.name, true, attempt));
    for (size_t i = 0; i < found.count && upstream < 0; i++)
        upstream = connect_to((struct abx_endpoint){found.list[i], route->upstream.port},
                              patience_for(&found, i));
    int status = upstream < 0 ? -1
                              : abx_open_tunnel(upstream, route, target, (uint16_t)attempt->port,
                                                abx_after(CONNECT_TIME));
    if (status / 100 == 2)
        return abx_take_fd(&upstream);
    attempt->cause = ABX_UNREACHABLE;
    if (status < 0)
        (void)snprintf(attempt->detail, sizeof attempt->detail, "upstream_proxy: %s",
                       abx_errno_text(errno));
    else
        (void)snprintf(attempt->detail, sizeof attempt->detail, "upstream_proxy answered %d",
                       status);
    return -1;
}

static int dial_any(const struct abx_route *route, const struct candidates *found, bool upstream,
                    struct abx_attempt *attempt)
{
    bool tried = false;
    for (size_t i = 0; i < found->count; i++) {
        struct abx_endpoint endpoint = {found->list[i], (uint16_t)attempt->port};
        bool permitted = abx_may_lead_to(route, endpoint);
        if (permitted || !tried)
            memcpy(attempt->address, abx_show_address(endpoint.address).text,
                   sizeof attempt->address);
        if (!permitted)
            continue;
        tried = true;
        bool direct = !upstream || !abx_is_public(endpoint.address);
        int server = direct ? connect_to(endpoint, patience_for(found, i))
                            : tunnel_to(route, attempt->address, attempt);
        if (server >= 0) {
            fail(attempt, ABX_NO_CAUSE, "");
            return server;
        }
        if (direct)
            fail(attempt, ABX_UNREACHABLE, abx_errno_text(errno));
    }
    return tried ? -1 : fail(attempt, ABX_NOT_PUBLIC, "");
}

int abx_dial(const struct abx_route *route, struct abx_attempt *attempt)
{
    struct candidates found;
    bool upstream = route->upstream.kind && !abx_bypasses(route->bypass, attempt->name);
    if (upstream && route->upstream_resolves && !abx_parse_address(attempt->name, found.list))
        return tunnel_to(route, attempt->name, attempt);
    ABX_TRY(resolve(&found, attempt->name, false, attempt));
    return dial_any(route, &found, upstream, attempt);
}
