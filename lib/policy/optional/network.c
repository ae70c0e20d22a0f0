#include "policy/optional/network.h"

#include <string.h>

#include "base/sized.h"
#include "net/hosts.h"
#include "policy/text.h"
#include "wire/sentry.h"
#include "wire/strings.h"

/* The guest's own /etc/hosts answers for these names, so they would never come to the proxy. */
static const char *find_fault(const struct abx_host *host)
{
    bool address = host->kind == ABX_HOST_IS_ADDRESS;
    if (!address &&
        (strcmp(host->name, "localhost") == 0 || abx_is_beneath(host->name, "localhost")))
        return "that name means the guest itself; for a server on the host, write 127.0.0.1:PORT";
    if (address && abx_is_stand_in(host->address))
        return "127.77.0.0/16 stands in for the allowed names";
    if (address && (strcmp(host->name, "0.0.0.0") == 0 || strcmp(host->name, "::") == 0))
        return "that is no host's address; for a server on the host, write 127.0.0.1:PORT";
    if (address && strncmp(host->name, "fe80:", 5) == 0)
        return "a link-local IPv6 address would need a zone, which can't be given";
    return NULL;
}

int abx_read_host(struct abx_host *host, const void *given, sandbox_error *err)
{
    sandbox_host entry;
    ABX_TRY(abx_read_sized(&entry, sizeof entry, given, "sandbox_host", err));
    const char *text = entry.name ? entry.name + strspn(entry.name, " \t") : "";
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        length--;
    const char *fault = abx_parse_host(host, text, length) ?: find_fault(host);
    if (!fault && entry.port > UINT16_MAX)
        fault = "a port is a number from 1 to 65535";
    if (!fault && entry.port && host->port && entry.port != host->port)
        fault = "it has two ports";
    if (fault)
        return abx_refuse(err, "allow_hosts", "allow_hosts '%.300s': %s", text, fault);
    host->port = host->port ?: (uint16_t)entry.port;
    return 0;
}

/* On a port that a name may use, one listener takes every IPv4 address. */
static int add_listener(struct abx_policy *policy, struct abx_address address, uint16_t port,
                        sandbox_error *err)
{
    for (const struct abx_endpoint *known = policy->listeners;
         known < policy->listeners + policy->listener_count; known++)
        if (known->port == port &&
            (abx_same_address(known->address, address) ||
             (abx_is_v4(address) && abx_same_address(known->address, abx_address_v4(0)))))
            return 0;
    if (policy->listener_count == ABX_MAX_LISTENERS)
        return abx_refuse(err, "allow_hosts",
                          "allow_hosts: the names' ports and the addresses' come to more than %d",
                          ABX_MAX_LISTENERS);
    policy->listeners[policy->listener_count++] = (struct abx_endpoint){address, port};
    return 0;
}

static int add_listeners(struct abx_policy *policy, const struct abx_route *route, bool addresses,
                         sandbox_error *err)
{
    for (const struct abx_host *host = route->hosts; host < route->hosts + route->host_count;
         host++) {
        struct abx_address address = addresses ? host->address : abx_address_v4(0);
        if ((host->kind == ABX_HOST_IS_ADDRESS) != addresses)
            continue;
        ABX_TRY(add_listener(policy, address, host->port ?: 80, err));
        ABX_TRY(add_listener(policy, address, host->port ?: 443, err));
    }
    return 0;
}

static int add_name(struct abx_policy *policy, const char *scheme, const struct abx_host *host,
                    uint32_t *offset, sandbox_error *err)
{
    char text[ABX_NAME_SIZE + 32];
    bool v6 = strchr(host->name, ':');
    const char *before = host->kind == ABX_HOST_IS_DOMAIN ? "*." : "";
    int length = snprintf(text, sizeof text, "%s%s%s%s", scheme, v6 ? "[" : before, host->name,
                          v6 ? "]" : "");
    if (host->port)
        (void)snprintf(text + length, sizeof text - (size_t)length, ":%u", host->port);
    return abx_add_text(policy, text, offset, err);
}

static int plan_route(struct abx_route *route, struct abx_policy *policy,
                      const sandbox_options *options, sandbox_error *err)
{
    if (options->allow_host_count > 0 && !options->allow_hosts)
        return abx_refuse(err, "allow_hosts",
                          "allow_hosts is NULL, but allow_host_count isn't zero");
    if (options->allow_host_count > ABX_MAX_HOSTS)
        return abx_refuse(err, "allow_hosts",
                          "allow_hosts has %zu entries; a sandbox takes at most %d",
                          options->allow_host_count, ABX_MAX_HOSTS);
    for (; route->host_count < options->allow_host_count; route->host_count++) {
        struct abx_host *host = &route->hosts[route->host_count];
        ABX_TRY(abx_read_host(host,
                              (const char *)options->allow_hosts +
                                  route->host_count * options->allow_hosts->size,
                              err));
        ABX_TRY(add_name(policy, "", host,
                         policy->host_count++ == 0 ? &policy->hosts : &(uint32_t){0}, err));
    }
    ABX_TRY(add_listeners(policy, route, false, err));
    ABX_TRY(add_listeners(policy, route, true, err));
    if (options->upstream_proxy)
        ABX_TRY(abx_read_upstream(route, options->upstream_proxy, err));
    if (route->upstream.kind == 0)
        return 0;
    policy->upstream_resolves = route->upstream_resolves = options->upstream_resolves != 0;
    return add_name(policy, "http://", &route->upstream, &policy->upstream, err);
}

int abx_add_network(struct abx_policy *policy, struct abx_fds *fds, const sandbox_options *options,
                    sandbox_error *err)
{
    if (options->upstream_resolves && !options->upstream_proxy)
        return abx_refuse(err, "upstream_resolves", "upstream_resolves needs upstream_proxy");

    ABX_AUTO_FREE struct abx_route *route = calloc(1, sizeof *route);
    if (!route)
        return abx_no_memory(err);
    ABX_TRY(plan_route(route, policy, options, err));
    if (route->host_count == 0)
        return 0;
    int file = abx_sealed_file(
        "agentbox-route", route,
        offsetof(struct abx_route, hosts) + route->host_count * sizeof *route->hosts, false);
    abx_fds_add(fds, file);
    return file < 0 ? abx_fail_errno(err, "allow_hosts", "allow_hosts: write the proxy's settings")
                    : 0;
}
