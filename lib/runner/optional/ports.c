/* A connection to a server inside, for the host to use. */
#include <netinet/in.h>

#include "runner/task.h"

static int connect_to(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    ABX_AUTO_FD fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, address, size) < 0)
        return -1;
    return abx_take_fd(&fd);
}

/* A server told to use "localhost" may have picked either address. */
int abx_connect_port(uint32_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)port),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = ipv4.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = connect_to(&ipv4, sizeof ipv4);
    if (fd >= 0 || errno != ECONNREFUSED)
        return fd;
    fd = connect_to(&ipv6, sizeof ipv6);
    errno = ECONNREFUSED;
    return fd;
}
