/* The functions that decide where a guest may go. Nothing here connects to anything. */
#include <criterion/criterion.h>
#include <string.h>

#include "base/cleanup.h"
#include "net/hosts.h"
#include "policy/optional/network.h"
#include "proxy/inspect.h"
#include "proxy/upstream.h"

static struct abx_address address_of(const char *text)
{
    struct abx_address address;
    cr_assert(abx_parse_address(text, &address), "%s", text);
    return address;
}

static const struct abx_route *route_of(const char *const *entries)
{
    static struct abx_route route;
    sandbox_error err;
    for (route.host_count = 0; *entries; entries++)
        cr_assert_eq(abx_read_host(&route.hosts[route.host_count++],
                                   &(sandbox_host){sizeof(sandbox_host), *entries}, &err),
                     0, "%s", err.message);
    return &route;
}

#define ROUTE(...) route_of((const char *[]){__VA_ARGS__, NULL})

Test(network, only_public_addresses_are_public)
{
    static const char *const closed[] = {"0.0.0.0",
                                         "0.255.255.255",
                                         "10.0.0.0",
                                         "10.255.255.255",
                                         "100.64.0.0",
                                         "100.100.100.200",
                                         "100.127.255.255",
                                         "127.0.0.1",
                                         "127.255.255.255",
                                         "168.63.129.16",
                                         "169.254.0.0",
                                         "169.254.169.254",
                                         "169.254.170.2",
                                         "172.16.0.0",
                                         "172.31.255.255",
                                         "192.0.0.192",
                                         "192.0.2.1",
                                         "192.88.99.1",
                                         "192.168.0.0",
                                         "192.168.255.255",
                                         "198.18.0.0",
                                         "198.19.255.255",
                                         "198.51.100.1",
                                         "203.0.113.1",
                                         "224.0.0.1",
                                         "240.0.0.1",
                                         "255.255.255.255",
                                         "::",
                                         "::1",
                                         "::127.0.0.1",
                                         "::8.8.8.8",
                                         "::ffff:127.0.0.1",
                                         "::ffff:169.254.169.254",
                                         "::ffff:0:10.0.0.1",
                                         "64:ff9b::10.0.0.1",
                                         "64:ff9b::a9fe:a9fe",
                                         "64:ff9b:1::8.8.8.8",
                                         "100::1",
                                         "2001::1",
                                         "2001:1ff::1",
                                         "2001:db8::1",
                                         "2002:7f00:1::",
                                         "2002:a9fe:a9fe::1",
                                         "2600::5efe:10.0.0.1",
                                         "2600::200:5efe:10.0.0.1",
                                         "3fff::1",
                                         "4000::1",
                                         "fc00::1",
                                         "fd00:ec2::254",
                                         "fe80::1",
                                         "fec0::1",
                                         "ff02::1"};
    static const char *const open[] = {
        "1.0.0.0",         "9.255.255.255",   "11.0.0.0",       "100.63.255.255",
        "100.128.0.0",     "126.255.255.255", "128.0.0.0",      "168.63.129.17",
        "169.253.255.255", "169.255.0.0",     "172.15.255.255", "172.32.0.0",
        "192.0.1.1",       "192.167.255.255", "192.169.0.0",    "198.17.255.255",
        "198.20.0.0",      "223.255.255.255", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8",
        "2001:200::1",     "2600::1",         "2a00::1"};
    for (size_t i = 0; i < ABX_COUNT(closed); i++)
        cr_assert_not(abx_is_public(address_of(closed[i])), "%s", closed[i]);
    for (size_t i = 0; i < ABX_COUNT(open); i++)
        cr_assert(abx_is_public(address_of(open[i])), "%s", open[i]);
}

Test(network, only_an_entry_for_the_address_itself_opens_a_private_one)
{
    struct abx_endpoint metadata = {address_of("169.254.169.254"), 80};
    cr_assert_not(abx_may_lead_to(ROUTE("metadata.google.internal", "*.internal"), metadata));
    cr_assert_not(abx_may_lead_to(ROUTE("169.254.169.254:81", "169.254.169.253"), metadata));
    cr_assert(abx_may_lead_to(ROUTE("169.254.169.254"), metadata));
    cr_assert(abx_may_lead_to(ROUTE("[::ffff:a9fe:a9fe]:80"), metadata));
    cr_assert_not(abx_allows_address(ROUTE("a.test"), (struct abx_endpoint){{{0}}, 80}));
}

Test(network, a_name_matches_whole_and_on_its_own_ports)
{
    const struct abx_route *route = ROUTE(" PyPI.org. \r\n", "*.Example.com:8443", "db.test:5432");
    cr_assert(abx_allows_name(route, "pypi.org", 80) && abx_allows_name(route, "pypi.org", 443));
    cr_assert(abx_allows_name(route, "a.b.example.com", 8443) &&
              abx_allows_name(route, "db.test", 0));
    cr_assert_not(abx_allows_name(route, "pypi.org", 22) || abx_allows_name(route, "db.test", 443));
    static const char *const others[] = {"example.com", "badexample.com", "a.example.com.evil.test",
                                         "a.pypi.org",  "ypi.org",        "pypi.org.evil.test"};
    for (size_t i = 0; i < ABX_COUNT(others); i++)
        cr_assert_not(abx_allows_name(route, others[i], 0), "%s", others[i]);
    cr_assert_not(abx_allows_name(route_of((const char *[]){NULL}), "pypi.org", 0));
}

Test(network, a_bad_entry_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {{"", "1 to 63"},
                                           {"*", "letters"},
                                           {"*.", "1 to 63"},
                                           {"a.*.com", "letters"},
                                           {".example.com", "*.DOMAIN"},
                                           {"a..b", "1 to 63"},
                                           {"a b", "letters"},
                                           {"https://pypi.org", "not a URL"},
                                           {"10.0.0.0/8", "range"},
                                           {"u@a.test", "letters"},
                                           {"b\xc3\xbc"
                                            "cher.test",
                                            "xn--"},
                                           {"2130706433", "four plain"},
                                           {"0x7f.1", "four plain"},
                                           {"0X7F000001", "four plain"},
                                           {"0177.0.0.1", "four plain"},
                                           {"127.1", "four plain"},
                                           {"1.2.3.4.", "four plain"},
                                           {"*.1.2.3.4", "four plain"},
                                           {"a.test:", "port"},
                                           {"a.test:0", "port"},
                                           {"a.test:65536", "port"},
                                           {"a.test:4294967376", "port"},
                                           {"a.test:http", "port"},
                                           {"[::1", "IPv6"},
                                           {"fe80::1%eth0", "zone"},
                                           {"[fe80::1]:80", "zone"},
                                           {"localhost:80", "127.0.0.1:PORT"},
                                           {"0.0.0.0", "127.0.0.1:PORT"},
                                           {"127.77.0.1", "stands in"}};
    for (size_t i = 0; i < ABX_COUNT(cases); i++) {
        struct abx_host host;
        sandbox_error err = {0};
        cr_assert_eq(abx_read_host(&host, &(sandbox_host){sizeof(sandbox_host), cases[i][0]}, &err),
                     SANDBOX_ERR_POLICY, "%s", cases[i][0]);
        cr_assert(strstr(err.message, cases[i][1]), "%s", err.message);
    }
    char name[ABX_NAME_SIZE];
    cr_assert_not_null(abx_canonical_name(name, "a.test\0.b.test", 14));
}

Test(network, an_upstream_proxy_is_read_and_its_password_never_shown)
{
    static struct abx_route route;
    sandbox_error err;
    cr_assert_eq(abx_read_upstream(&route, "HTTP://Aladdin:open%20sesame@Proxy.test:3128/", &err),
                 0);
    cr_assert_str_eq(route.credentials, "QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    cr_assert(strcmp(route.upstream.name, "proxy.test") == 0 && route.upstream.port == 3128);
    cr_assert_lt(abx_read_upstream(&route, "socks5://u:secret@proxy.test", &err), 0);
    cr_assert(strstr(err.message, "SOCKS") && !strstr(err.message, "secret"));
    cr_assert_lt(abx_read_upstream(&route, "http://u:secret@", &err), 0);
    cr_assert_null(strstr(err.message, "secret"));
    cr_assert(abx_bypasses("x, .Corp.test", "a.corp.test") && abx_bypasses("*", "a.test"));
    cr_assert_not(abx_bypasses("orp.test,,.", "a.corp.test") || abx_bypasses("", "a.test"));
}

/* In pieces of each size in turn, since the verdict mustn't depend on how the bytes arrive. */
static enum abx_cause verdict_on(const char *stream, uint16_t port)
{
    static struct abx_inspection inspection;
    enum abx_cause first = ABX_NO_CAUSE;
    size_t length = strlen(stream);
    for (size_t piece = 1; piece <= length; piece++) {
        char data[1024];
        size_t passed = 0;
        inspection = (struct abx_inspection){"a.test", port};
        memcpy(data, stream, length + 1);
        for (size_t shown = 0; shown < length && !inspection.cause;) {
            shown = ABX_MIN(length, shown + piece);
            passed += abx_inspect(&inspection, data + passed, shown - passed);
        }
        first = piece == 1 ? inspection.cause : first;
        cr_assert(inspection.cause == first && (first ? passed < length : passed == length), "%s",
                  stream);
    }
    return first;
}

#define GET "GET / HTTP/1.1\r\nHost: a.test\r\n"
#define OTHER "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"
#define CHUNKED GET "Transfer-Encoding: chunked\r\n\r\n"

Test(network, every_http_request_must_name_the_host)
{
    static const struct {
        enum abx_cause cause;
        const char *stream;
    } cases[] = {
        {ABX_NO_CAUSE, GET "\r\n" GET "\r\n"},
        {ABX_NO_CAUSE, "\r\nOPTIONS * HTTP/1.0\r\nhOST:\tA.Test.:8080 \r\n\r\n"},
        {ABX_NO_CAUSE, "GET http://a.test/x HTTP/1.1\r\nHost: a.test\r\n\r\n"},
        {ABX_NO_CAUSE, GET "Content-Length: 32\r\n\r\n" OTHER},
        {ABX_NO_CAUSE, CHUNKED "20\r\n" OTHER "\r\n0\r\nSum: 1\r\n\r\n" GET "\r\n"},
        {ABX_NAME_MISMATCH, OTHER},
        {ABX_NAME_MISMATCH, "\r\n" OTHER},
        {ABX_NAME_MISMATCH, GET "\r\n" OTHER},
        {ABX_NAME_MISMATCH, GET "Content-Length: 2\r\n\r\nab" OTHER},
        {ABX_NAME_MISMATCH, CHUNKED "0\r\n\r\n" OTHER},
        {ABX_NAME_MISMATCH, CHUNKED "0\r\nHost: b.test\r\n\r\n"},
        {ABX_NAME_MISMATCH, GET "Upgrade: websocket\r\n\r\n" OTHER},
        {ABX_NAME_MISMATCH, GET "Host: b.test\r\n\r\n"},
        {ABX_NAME_MISMATCH, "GET / HTTP/1.0\r\n\r\n"},
        {ABX_NAME_MISMATCH, "GET / HTTP/1.1\r\nHost: a.test:80@b.test\r\n\r\n"},
        {ABX_NAME_MISMATCH, "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"},
        {ABX_NAME_MISMATCH, "GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "GET https://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "GET http://b.test/\r\n"},
        {ABX_BAD_PROTOCOL, "GET x\r\nHost: b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "POST / RTSP/1.0\r\nHost: b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "GET\t/ http/1.1\r\nHost: b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, "GET / HTTP/1.1\nHost: a.test\n\n"},
        {ABX_BAD_PROTOCOL, GET "Host: a.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, GET "Host : b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, GET " .b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, GET "A: b\rHost: b.test\r\n\r\n"},
        {ABX_BAD_PROTOCOL, GET "Content-Length: 1\r\nContent-Length: 1\r\n\r\na"},
        {ABX_BAD_PROTOCOL, GET "Content-Length: +1\r\n\r\na"},
        {ABX_BAD_PROTOCOL, GET "Content-Length: 18446744073709551617\r\n\r\na"},
        {ABX_BAD_PROTOCOL, GET "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"},
        {ABX_BAD_PROTOCOL, GET "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"},
        {ABX_BAD_PROTOCOL, CHUNKED "1;a\r\nb\r\n0\r\n\r\n"},
        {ABX_BAD_PROTOCOL, CHUNKED "0x1\r\nb\r\n0\r\n\r\n"},
        {ABX_BAD_PROTOCOL, CHUNKED "1\r\nbc\r\n0\r\n\r\n"},
    };
    for (size_t i = 0; i < ABX_COUNT(cases); i++)
        for (uint16_t port = 80; port <= 8080; port += 8000)
            cr_assert_eq(verdict_on(cases[i].stream, port), cases[i].cause, "%u %s", port,
                         cases[i].stream);
}

Test(network, other_protocols_pass_except_on_the_webs_ports)
{
    static const char *const streams[] = {"SSH-2.0-OpenSSH_9.2\r\n", "*1\r\n$4\r\nPING\r\n",
                                          "EHLO b.test\r\n", "get /key\r\n",
                                          "\x01\x02 HTTP/1.1\r\n"};
    for (size_t i = 0; i < ABX_COUNT(streams); i++) {
        cr_assert_eq(verdict_on(streams[i], 5432), ABX_NO_CAUSE, "%s", streams[i]);
        cr_assert_eq(verdict_on(streams[i], 443), ABX_BAD_PROTOCOL, "%s", streams[i]);
    }
    cr_assert_eq(verdict_on("a word with no end of line", 7), ABX_NO_CAUSE);
}

Test(network, tls_is_told_from_a_length_that_resembles_it)
{
    static const struct {
        enum abx_cause cause;
        char bytes[16];
    } cases[] = {
        {ABX_NO_CAUSE, "\x16\x01\0\0\x07\0\0\0"},             /* MongoDB, 278 bytes */
        {ABX_NO_CAUSE, "\x16\x02\0\x01\x8d\xa6"},             /* MySQL, 534 */
        {ABX_BAD_PROTOCOL, "\x16\x04\x01\0\x05\x01\0\0\x01"}, /* a hello of version 4.1 */
        {ABX_BAD_PROTOCOL, "\x15\x04\x01\0\x02\x01\x5a\x16"}, /* a warning before it */
        {ABX_BAD_PROTOCOL, "\x16\x03\x01\0\0\x16\x03\x01"},   /* an empty record before it */
    };
    for (size_t i = 0; i < ABX_COUNT(cases); i++) {
        static struct abx_inspection inspection;
        char data[sizeof cases[i].bytes];
        inspection = (struct abx_inspection){"a.test", 8443};
        size_t passed =
            abx_inspect(&inspection, memcpy(data, cases[i].bytes, sizeof data), sizeof data);
        cr_assert(inspection.cause == cases[i].cause && (cases[i].cause || passed == sizeof data),
                  "case %zu", i);
    }
}
