#include "net/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"

#define V4_AT 12

struct range {
    uint8_t start[V4_AT];
    unsigned bits;
};

/* IANA's special-purpose blocks that aren't globally reachable, and a few that shouldn't be. */
static const struct range closed_v4[] = {
    {{0}, 8},
    {{10}, 8},
    {{100, 64}, 10}, /* carriers' and clouds' own, with Alibaba's metadata service */
    {{127}, 8},
    {{168, 63, 129, 16}, 32}, /* Azure's host agent */
    {{169, 254}, 16},
    {{172, 16}, 12},
    {{192, 0, 0}, 24},
    {{192, 0, 2}, 24},
    {{192, 88, 99}, 24},
    {{192, 168}, 16},
    {{198, 18}, 15},
    {{198, 51, 100}, 24},
    {{203, 0, 113}, 24},
    {{224}, 3},
};

static const struct range mapped_v4 = {{[10] = 0xff, 0xff}, 96};
static const struct range translated_v4 = {{0, 0x64, 0xff, 0x9b}, 96};
static const struct range global_v6 = {{0x20}, 3};
static const struct range closed_v6[] = {
    {{0x20, 0x01}, 23}, /* with Teredo */
    {{0x20, 0x01, 0x0d, 0xb8}, 32},
    {{0x20, 0x02}, 16}, /* 6to4 */
    {{0x3f, 0xff}, 20},
};

static bool is_within(const uint8_t *bytes, const struct range *range)
{
    for (unsigned bit = 0; bit < range->bits; bit++)
        if ((bytes[bit / 8] ^ range->start[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool is_within_any(const uint8_t *bytes, const struct range *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_within(bytes, &ranges[i]))
            return true;
    return false;
}

/* An ISATAP tunnel's address ends in 0:5efe or 200:5efe and then an IPv4 address. */
static bool is_tunnelled(const uint8_t *bytes)
{
    return (bytes[8] & ~3) == 0 && memcmp(bytes + 9, "\0\x5e\xfe", 3) == 0;
}

bool abx_is_public(struct abx_address address)
{
    const uint8_t *bytes = address.bytes;
    if (abx_is_v4(address) || is_within(bytes, &translated_v4))
        return !is_within_any(bytes + V4_AT, closed_v4, ABX_COUNT(closed_v4));
    return is_within(bytes, &global_v6) && !is_within_any(bytes, closed_v6, ABX_COUNT(closed_v6)) &&
           !is_tunnelled(bytes);
}

bool abx_is_loopback(struct abx_address address)
{
    if (abx_is_v4(address))
        return address.bytes[V4_AT] == 127 || abx_v4_of(address) == 0;
    return memcmp(address.bytes, &in6addr_any, sizeof address - 1) == 0 &&
           address.bytes[sizeof address - 1] <= 1;
}

bool abx_is_stand_in(struct abx_address address)
{
    return abx_is_v4(address) && abx_v4_of(address) >> 16 == ABX_FIRST_STAND_IN >> 16;
}

struct abx_address abx_address_v4(uint32_t v4)
{
    struct abx_address address;
    v4 = htonl(v4);
    memcpy(address.bytes, mapped_v4.start, V4_AT);
    memcpy(address.bytes + V4_AT, &v4, sizeof v4);
    return address;
}

uint32_t abx_v4_of(struct abx_address address)
{
    uint32_t v4 = 0;
    memcpy(&v4, address.bytes + V4_AT, sizeof v4);
    return ntohl(v4);
}

bool abx_is_v4(struct abx_address address)
{
    return memcmp(address.bytes, mapped_v4.start, V4_AT) == 0;
}

bool abx_same_address(struct abx_address one, struct abx_address other)
{
    return memcmp(one.bytes, other.bytes, sizeof one.bytes) == 0;
}

bool abx_parse_address(const char *text, struct abx_address *address)
{
    *address = abx_address_v4(0);
    return inet_pton(AF_INET, text, address->bytes + V4_AT) == 1 ||
           inet_pton(AF_INET6, text, address->bytes) == 1;
}

struct abx_address_text abx_show_address(struct abx_address address)
{
    struct abx_address_text shown = {""};
    bool v4 = abx_is_v4(address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address.bytes + (v4 ? V4_AT : 0), shown.text,
              sizeof shown.text);
    return shown;
}

struct abx_endpoint abx_endpoint_of(const union abx_socket_address *given)
{
    if (given->any.sa_family == AF_INET)
        return (struct abx_endpoint){abx_address_v4(ntohl(given->v4.sin_addr.s_addr)),
                                     ntohs(given->v4.sin_port)};
    struct abx_endpoint endpoint = {.port = ntohs(given->v6.sin6_port)};
    memcpy(endpoint.address.bytes, &given->v6.sin6_addr, sizeof endpoint.address);
    return endpoint;
}

socklen_t abx_socket_address_of(struct abx_endpoint endpoint, union abx_socket_address *made)
{
    if (abx_is_v4(endpoint.address)) {
        made->v4 = (struct sockaddr_in){
            AF_INET, htons(endpoint.port), {htonl(abx_v4_of(endpoint.address))}};
        return sizeof made->v4;
    }
    made->v6 = (struct sockaddr_in6){AF_INET6, htons(endpoint.port)};
    memcpy(&made->v6.sin6_addr, endpoint.address.bytes, sizeof endpoint.address);
    return sizeof made->v6;
}
