/* --publish: connections to the host's loopback, carried to a port inside. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli.h"

enum {
    MAX_CONNECTIONS = 256
};

struct direction {
    int from, to;
};

struct connection {
    const struct published_port *port;
    int client;
};

static sem_t vacancies;

void listen_on(struct published_port *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port->host),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    sem_init(&vacancies, 0, MAX_CONNECTIONS);
    port->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (setsockopt(port->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(port->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(port->listener, SOMAXCONN) < 0 ||
        getsockname(port->listener, (struct sockaddr *)&address, &size) < 0)
        fail("--publish: listen on 127.0.0.1:%u: %s", port->host, strerror(errno));
    if (port->host == 0)
        say("the guest's port %u is at 127.0.0.1:%u", port->guest, ntohs(address.sin_port));
}

static void *carry(void *argument)
{
    const struct direction *direction = argument;
    char chunk[64 << 10];
    ssize_t length = 0;
    setsockopt(direction->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while ((length = read(direction->from, chunk, sizeof chunk)) > 0 &&
           write_all(direction->to, chunk, (size_t)length))
        continue;
    /* A clean end is passed on as one. After a failure, the other direction stops too. */
    shutdown(direction->to, length == 0 ? SHUT_WR : SHUT_RDWR);
    return NULL;
}

static void *serve(void *argument)
{
    struct connection *connection = argument;
    int server = sandbox_connect(connection->port->box, connection->port->guest, NULL);
    struct direction inward = {connection->client, server};
    struct direction outward = {server, connection->client};
    pthread_t other;
    if (server >= 0 && pthread_create(&other, NULL, carry, &inward) == 0) {
        carry(&outward);
        pthread_join(other, NULL);
    }
    if (server >= 0)
        close(server);
    close(connection->client);
    free(connection);
    sem_post(&vacancies);
    return NULL;
}

static void *accept_clients(void *argument)
{
    const struct published_port *port = argument;
    for (;;) {
        int client = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
        if (client < 0) {
            usleep(10000); /* out of descriptors, most likely */
            continue;
        }
        struct connection *connection = malloc(sizeof *connection);
        if (!connection)
            fail("out of memory");
        *connection = (struct connection){port, client};
        while (sem_wait(&vacancies) < 0)
            continue;
        start_thread(serve, connection);
    }
    return NULL;
}

void forward_to(struct published_port *port, sandbox *box)
{
    port->box = box;
    start_thread(accept_clients, port);
}
