/*
 * All that the proxy reads from a guest or an upstream proxy, and the rules that it is judged by.
 * The first byte picks the part.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "policy/optional/network.h"
#include "proxy/inspect.h"
#include "proxy/lookups.h"
#include "proxy/upstream.h"
#include "sentry/sentry.h"
#include "target.h"

static struct abx_route route;

struct abx_attempt abx_attempt_at(const char *name, uint16_t port, enum abx_protocol protocol)
{
    MUST(strlen(name) < ABX_NAME_SIZE && port == 0 && protocol == ABX_DNS);
    return (struct abx_attempt){0};
}

void abx_turn_away(struct abx_attempt attempt, enum abx_cause cause)
{
    MUST(attempt.port == 0 && cause != ABX_NO_CAUSE);
}

static void look_up(struct input *input)
{
    uint8_t message[ABX_DNS_SIZE];
    size_t length = ABX_MIN(input->size, sizeof message);
    route.host_count = 2;
    MUST(!abx_parse_host(&route.hosts[0], "a.test", 6) &&
         !abx_parse_host(&route.hosts[1], "*.w.test", 8));
    memset(message, 0xa5, sizeof message);
    take_bytes(input, message, length);
    size_t answer = abx_answer_lookup(message, length, &route);
    MUST(answer <= length + 16 && answer <= sizeof message && (answer == 0 || message[2] & 0x80));
    if (answer == 0 || message[7] == 0)
        return;
    uint32_t address = 0;
    memcpy(&address, message + answer - sizeof address, sizeof address);
    const char *name = abx_name_at(abx_address_v4(ntohl(address)));
    MUST(name && (strcmp(name, "a.test") == 0 ||
                  (strlen(name) > 7 && strcmp(name + strlen(name) - 7, ".w.test") == 0)));
    /* It is the very name that was asked for, label by label. */
    for (const uint8_t *label = message + 12; *label;
         name += *label + (name[*label] == '.'), label += *label + 1)
        MUST(strcspn(name, ".") == *label &&
             strncasecmp(name, (const char *)label + 1, *label) == 0);
    MUST(*name == '\0');
}

/* A second reading of what was let through, as loose as a careless server's. It gives up at a body.
 */
static void check_requests(const char *passed)
{
    for (const char *line = passed, *end; (end = strchr(line, '\n')); line = end + 1) {
        line += strspn(line, " \t\r");
        if (strncasecmp(line, "content-length", 14) == 0 ||
            strncasecmp(line, "transfer-encoding", 17) == 0)
            return;
        if (line == passed || strncasecmp(line, "host", 4) != 0 ||
            line[4 + strspn(line + 4, " \t")] != ':')
            continue;
        const char *value = line + 4 + strspn(line + 4, " \t:");
        MUST(strncasecmp(value, "a.test", 6) == 0 &&
             strchr(":\r \t", value[6 + (value[6] == '.')]));
    }
}

static size_t feed(struct abx_inspection *inspection, char *data, size_t length, size_t piece)
{
    size_t passed = 0;
    for (size_t shown = 0; shown < length && !inspection->cause;) {
        shown = ABX_MIN(length, shown + piece);
        ABX_AUTO_FREE char *exact = malloc(shown - passed); /* so that ASan sees a read past it */
        MUST(exact);
        size_t more =
            abx_inspect(inspection, memcpy(exact, data + passed, shown - passed), shown - passed);
        MUST(more <= shown - passed);
        memcpy(data + passed, exact, more);
        passed += more;
    }
    return passed;
}

static bool has_name(const char *data, size_t length)
{
    for (size_t at = 0; at + 6 <= length; at++)
        if (strncasecmp(data + at, "a.test", 6) == 0)
            return true;
    return false;
}

static void inspect(struct input *input)
{
    static struct abx_inspection whole;
    static struct abx_inspection pieces;
    uint8_t choice = take_byte(input);
    uint16_t port = choice & 1 ? 443 : 8080;
    size_t length = input->size;
    ABX_AUTO_FREE char *one = calloc(length + 1, 1);
    ABX_AUTO_FREE char *other = calloc(length + 1, 1);
    MUST(one && other);
    take_bytes(input, one, length);
    memcpy(other, one, length);
    whole = (struct abx_inspection){"a.test", port};
    pieces = (struct abx_inspection){"a.test", port};
    size_t passed = feed(&whole, one, length, length);
    size_t trickled = feed(&pieces, other, length, 1 + choice / 2U);
    MUST(whole.cause == pieces.cause &&
         (whole.cause || (passed == trickled && memcmp(one, other, passed) == 0)));

    bool tls = trickled > 5 && other[0] == 22 && (port == 443 || other[1] == 3);
    size_t first_record = tls ? 5 + ((size_t)(uint8_t)other[3] << 8 | (uint8_t)other[4]) : 0;
    if (tls && trickled == first_record)
        MUST(has_name(other, trickled));
    other[trickled] = '\0';
    if (!tls && (port == 443 || strncmp(other, "GET ", 4) == 0 || strncmp(other, "POST /", 6) == 0))
        check_requests(other);
}

/* Whatever is taken for a name is no number to the C library, and reads back as itself. */
static void read_entry(struct input *input)
{
    ABX_AUTO_FREE char *entry = take_long_text(input);
    ABX_AUTO_FREE char *asked = take_text(input);
    struct abx_host *host = &route.hosts[0];
    struct abx_host again;
    struct in_addr number;
    sandbox_error err;
    int status =
        abx_read_host(host, &(sandbox_host){sizeof(sandbox_host), entry, take_byte(input)}, &err);
    if (status < 0) {
        check_error(status, &err);
        return;
    }
    bool address = host->kind == ABX_HOST_IS_ADDRESS;
    MUST(!abx_parse_host(&again, host->name, strlen(host->name)) &&
         strcmp(again.name, host->name) == 0);
    MUST(address == (again.kind == ABX_HOST_IS_ADDRESS) &&
         (address || !inet_aton(host->name, &number)));
    route.host_count = 1;
    MUST(abx_allows_address(&route, (struct abx_endpoint){host->address, host->port ?: 80}) ==
         address);
    MUST(abx_allows_name(&route, host->name, 0) == (host->kind == ABX_HOST_IS_NAME));
    if (abx_allows_name(&route, asked, 0) && strcmp(asked, host->name) != 0)
        MUST(host->kind == ABX_HOST_IS_DOMAIN &&
             strcmp(asked + strlen(asked) - strlen(host->name), host->name) == 0 &&
             asked[strlen(asked) - strlen(host->name) - 1] == '.');
}

static void go_upstream(struct input *input)
{
    ABX_AUTO_FREE char *url = take_long_text(input);
    ABX_AUTO_FREE char *bypass = take_long_text(input);
    ABX_AUTO_FD ours = -1;
    ABX_AUTO_FD theirs = -1;
    char request[2048] = "";
    sandbox_error err;
    memset(&route, 0, offsetof(struct abx_route, hosts));
    int status = abx_read_upstream(&route, url, &err);
    if (status < 0)
        check_error(status, &err);
    MUST(!abx_bypasses(bypass, "a.test") || strchr(bypass, '*') || strcasestr(bypass, "test"));
    MUST(abx_socket_pair(SOCK_STREAM, &ours, &theirs) == 0 &&
         write(theirs, input->data, input->size) >= 0 && shutdown(theirs, SHUT_WR) == 0);
    status = abx_open_tunnel(ours, &route, "a.test", 443, ABX_NEVER);
    MUST(status < 1000 && (status < 0 || memmem(input->data, input->size, "\r\n\r\n", 4)));
    MUST(read(theirs, request, sizeof request - 1) > 0 && is_clean(request, "\r\n"));
    MUST(strcmp(strstr(request, "\r\n\r\n"), "\r\n\r\n") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parts[])(struct input *) = {look_up, inspect, read_entry, go_upstream};
    struct input input = {data, size};
    parts[take_byte(&input) % ABX_COUNT(parts)](&input);
    return 0;
}
