#include "net/hosts.h"

#include <stdio.h>
#include <string.h>

#include "wire/sentry.h"

#define DIGITS "0123456789"

enum {
    LONGEST_NAME = 253,
    LONGEST_LABEL = 63
};

/* inet_aton takes 2130706433, 0x7f.1 and 0177.0.0.1 for addresses. */
static bool ends_in_a_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *last = dot ? dot + 1 : name;
    if (strncmp(last, "0x", 2) == 0)
        return last[2 + strspn(last + 2, DIGITS "abcdef")] == '\0';
    return last[strspn(last, DIGITS)] == '\0';
}

static bool has_sound_labels(const char *name)
{
    for (size_t length;; name += length + 1) {
        length = strcspn(name, ".");
        if (length == 0 || length > LONGEST_LABEL)
            return false;
        if (name[length] == '\0')
            return true;
    }
}

const char *abx_canonical_name(char name[ABX_NAME_SIZE], const char *text, size_t length)
{
    length -= length > 0 && text[length - 1] == '.';
    if (length > LONGEST_NAME)
        return "a name has at most 253 characters";
    for (size_t i = 0; i < length; i++) {
        name[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
        if (name[i] & 0x80)
            return "write an international name in its xn-- form, which `idn2 NAME` prints";
        if (name[i] == '\0' || !strchr("abcdefghijklmnopqrstuvwxyz" DIGITS "-_.", name[i]))
            return "a name has only letters, digits, hyphens and dots, and may start with *.";
    }
    name[length] = '\0';
    if (!has_sound_labels(name))
        return "each part of a name has 1 to 63 characters; for all beneath a domain, write "
               "*.DOMAIN";
    return ends_in_a_number(name) ? "write an address as four plain numbers, such as 10.0.0.5"
                                  : NULL;
}

static const char *parse_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, DIGITS);
    uint32_t value = 0;
    for (size_t i = 0; i < digits && value <= UINT16_MAX; i++)
        value = value * 10 + (uint32_t)(text[i] - '0');
    *port = (uint16_t)value;
    return text[digits] || value == 0 || value > UINT16_MAX ? "a port is a number from 1 to 65535"
                                                            : NULL;
}

static const char *parse_name(struct abx_host *host, const char *text)
{
    if (abx_parse_address(text, &host->address)) {
        host->kind = ABX_HOST_IS_ADDRESS;
        (void)snprintf(host->name, sizeof host->name, "%s", abx_show_address(host->address).text);
        return NULL;
    }
    if (strchr(text, ':'))
        return "write an IPv6 address as [fd00::5] or [fd00::5]:PORT, with no zone";
    host->kind = strncmp(text, "*.", 2) == 0 ? ABX_HOST_IS_DOMAIN : ABX_HOST_IS_NAME;
    text += host->kind == ABX_HOST_IS_DOMAIN ? 2 : 0;
    return abx_canonical_name(host->name, text, strlen(text));
}

const char *abx_parse_host(struct abx_host *host, const char *text, size_t length)
{
    char copy[ABX_NAME_SIZE + 16] = "";
    *host = (struct abx_host){0};
    if (length >= sizeof copy || memchr(text, '\0', length))
        return "a name has at most 253 characters, and no NUL";
    memcpy(copy, text, length);
    if (strchr(copy, '/'))
        return "give one host, such as pypi.org, and not a URL or a range";

    char *name = copy;
    char *port = strrchr(copy, ':');
    char *bracket = strchr(copy, ']');
    if (copy[0] == '[' && bracket && port && (bracket[1] == '\0' || bracket + 1 == port)) {
        name++;
        *bracket = '\0';
        port = bracket[1] ? port : NULL;
    } else if (port != strchr(copy, ':')) {
        port = NULL;
    }
    if (port)
        *port++ = '\0';
    return parse_name(host, name) ?: port ? parse_port(port, &host->port) : NULL;
}

bool abx_is_beneath(const char *name, const char *domain)
{
    size_t length = strlen(name);
    size_t tail = strlen(domain);
    return length > tail && name[length - tail - 1] == '.' &&
           strcmp(name + length - tail, domain) == 0;
}

static bool has_port(const struct abx_host *host, uint16_t port)
{
    return host->port ? host->port == port : port == 80 || port == 443;
}

bool abx_allows_name(const struct abx_route *route, const char *name, uint16_t port)
{
    for (const struct abx_host *host = route->hosts; host < route->hosts + route->host_count;
         host++) {
        bool named = (host->kind == ABX_HOST_IS_NAME && strcmp(name, host->name) == 0) ||
                     (host->kind == ABX_HOST_IS_DOMAIN && abx_is_beneath(name, host->name));
        if (named && (port == 0 || has_port(host, port)))
            return true;
    }
    return false;
}

bool abx_allows_address(const struct abx_route *route, struct abx_endpoint endpoint)
{
    for (const struct abx_host *host = route->hosts; host < route->hosts + route->host_count;
         host++)
        if (host->kind == ABX_HOST_IS_ADDRESS &&
            abx_same_address(host->address, endpoint.address) && has_port(host, endpoint.port))
            return true;
    return false;
}

bool abx_may_lead_to(const struct abx_route *route, struct abx_endpoint endpoint)
{
    return abx_is_public(endpoint.address) || abx_allows_address(route, endpoint);
}
