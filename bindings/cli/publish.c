/* --publish: connections to the host's loopback, carried to a port inside. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "session.h"

enum {
    MAX_CONNECTIONS = 256
};

struct published_port {
    unsigned host, guest;
    int listener;
    sandbox *box;
};

struct direction {
    int from, to;
};

struct connection {
    const struct published_port *port;
    int client;
};

static sem_t vacancies;

static bool read_number(const char **text, unsigned *port)
{
    size_t digits = strspn(*text, "0123456789");
    *port = (unsigned)strtoul(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits <= 5 && *port <= 65535;
}

static struct published_port read_port(const char *value)
{
    struct published_port port = {0};
    const char *rest = value;
    bool valid = read_number(&rest, &port.host);
    port.guest = port.host;
    if (valid && *rest == ':') {
        rest++;
        valid = read_number(&rest, &port.guest);
    }
    if (!valid || *rest || port.guest == 0)
        fail("--publish %s: write PORT or HOST_PORT:GUEST_PORT, each up to 65535", value);
    return port;
}

void check_ports(const struct order *order)
{
    for (const struct setting *setting = order->settings; setting->flag; setting++)
        if (is_flag(setting, "publish"))
            read_port(setting->value);
}

static void listen_on(struct published_port *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port->host),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    port->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (setsockopt(port->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(port->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(port->listener, SOMAXCONN) < 0 ||
        getsockname(port->listener, (struct sockaddr *)&address, &size) < 0)
        fail_errno("publish", "--publish: listen on 127.0.0.1:%u", port->host);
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
        struct connection *connection = allocate(1, sizeof *connection);
        *connection = (struct connection){port, client};
        while (sem_wait(&vacancies) < 0)
            continue;
        start_thread(serve, connection);
    }
    return NULL;
}

void publish_ports(const struct session *session)
{
    if (!value_of(session->order, "publish"))
        return;
    if (session->info.isolation == SANDBOX_ISOLATION_WASM)
        fail("--publish can't be honoured at the wasm level: a WASI module has no sockets");
    if (session->info.isolation == SANDBOX_ISOLATION_LANDLOCK)
        fail("--publish needs the namespaces level: at the landlock level the guest has no "
             "network, not even loopback");
    sem_init(&vacancies, 0, MAX_CONNECTIONS);
    for (const struct setting *setting = session->order->settings; setting->flag; setting++) {
        if (!is_flag(setting, "publish"))
            continue;
        struct published_port *port = allocate(1, sizeof *port);
        *port = read_port(setting->value);
        port->box = session->box;
        listen_on(port);
        start_thread(accept_clients, port);
    }
}
