#include "proxy/connection.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "proxy/dial.h"
#include "proxy/inspect.h"
#include "proxy/lookups.h"
#include "sentry/sentry.h"
#include "wire/sentry.h"

#define TOO_LATE "the sandbox ended first"

enum {
    MAX_OPEN = 256,
    STACK_SIZE = 512 << 10,
    CHUNK = 64 << 10,
    /* Downloads go through a pipe, uncopied. Pipes count against the user, so they are few. */
    PIPE_SIZE = 1 << 20,
    MAX_PIPES = 4,
};

struct connection {
    struct connection **place;
    int guest, server;
    _Atomic uint64_t sent, received;
    _Atomic int64_t sent_all; /* when, or 0 */
    struct abx_inspection inspection;
    struct abx_attempt attempt; /* it, `told` and `server` change only under the lock */
    bool told;
};

static const struct abx_route *route;
static _Atomic uint64_t traffic_left;
static atomic_int open_count, pipe_count;
static bool ended;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct connection *connections[MAX_OPEN];

void abx_prepare_connections(const struct abx_route *given, uint64_t max_traffic)
{
    route = given;
    traffic_left = max_traffic;
}

bool abx_has_room(void)
{
    return open_count < MAX_OPEN;
}

static void tell_locked(struct connection *connection)
{
    connection->attempt.sent = connection->sent;
    connection->attempt.received = connection->received;
    if (!connection->told)
        abx_tell(&connection->attempt);
    connection->told = true;
}

/* A reset, so that what was cut short doesn't look whole. It wakes the other thread too. */
static void sever(int socket)
{
    if (socket >= 0 && connect(socket, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)) < 0)
        shutdown(socket, SHUT_RDWR);
}

static void cut_off_locked(struct connection *connection, enum abx_cause cause, const char *detail)
{
    if (cause) {
        connection->attempt.cause = cause;
        (void)snprintf(connection->attempt.detail, sizeof connection->attempt.detail, "%s", detail);
        tell_locked(connection);
    }
    sever(connection->guest);
    sever(connection->server);
}

static void cut_off(struct connection *connection, enum abx_cause cause, const char *detail)
{
    pthread_mutex_lock(&lock);
    cut_off_locked(connection, cause, detail);
    pthread_mutex_unlock(&lock);
}

void abx_make_room(void)
{
    struct connection *oldest = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_OPEN; i++)
        if (connections[i] && connections[i]->sent_all &&
            (!oldest || connections[i]->sent_all < oldest->sent_all))
            oldest = connections[i];
    if (oldest && abx_now() - oldest->sent_all > ABX_SECOND)
        cut_off_locked(oldest, ABX_NO_CAUSE, "");
    pthread_mutex_unlock(&lock);
}

bool abx_is_sending(void)
{
    bool sending = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_OPEN; i++)
        sending |= connections[i] && !connections[i]->sent_all;
    pthread_mutex_unlock(&lock);
    return sending;
}

/* The lock stays taken, which stops each thread before it could tell of anything more. */
void abx_end_connections(void)
{
    ended = true;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_OPEN; i++) {
        if (connections[i] && !connections[i]->sent_all)
            cut_off_locked(connections[i], ABX_UNREACHABLE, TOO_LATE);
        else if (connections[i])
            tell_locked(connections[i]);
    }
}

/* Counts these bytes before they move, or ends the connection. */
static bool spend(struct connection *connection, _Atomic uint64_t *count, size_t bytes)
{
    uint64_t left = traffic_left;
    while (!atomic_compare_exchange_weak(&traffic_left, &left, left - ABX_MIN(left, bytes)))
        continue;
    if (bytes <= left)
        *count += bytes;
    else
        cut_off(connection, ABX_MAX_TRAFFIC, "");
    return bytes <= left;
}

/* These two move one piece from the server, and return its length, 0 at the end, or -1. */

static ssize_t copy_down(struct connection *connection)
{
    char data[CHUNK];
    ssize_t length = read(connection->server, data, sizeof data);
    if (length <= 0)
        return length;
    if (connection->received == 0 && length >= 12 && memcmp(data, "HTTP/1.1 101", 12) == 0)
        connection->inspection.switched = true;
    if (!spend(connection, &connection->received, (size_t)length))
        return -1;
    return abx_write_all(connection->guest, data, (size_t)length) < 0 ? -1 : length;
}

static ssize_t splice_down(struct connection *connection, const int ends[2])
{
    ssize_t length = splice(connection->server, NULL, ends[1], NULL, PIPE_SIZE, 0);
    if (length > 0 && !spend(connection, &connection->received, (size_t)length))
        return -1;
    for (ssize_t left = length, moved = 0; left > 0; left -= moved)
        if ((moved = splice(ends[0], NULL, connection->guest, NULL, (size_t)left, 0)) <= 0)
            return -1;
    return length;
}

static void take_pipe(int ends[2])
{
    if (pipe_count++ < MAX_PIPES && pipe2(ends, O_CLOEXEC) == 0)
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    else
        pipe_count--;
}

static void *carry_down(void *argument)
{
    struct connection *connection = argument;
    int ends[2] = {-1, -1};
    ssize_t length = 0;
    do {
        if (length == CHUNK && ends[0] < 0)
            take_pipe(ends);
        length = ends[0] < 0 ? copy_down(connection) : splice_down(connection, ends);
    } while (length > 0);
    if (length == 0)
        shutdown(connection->guest, SHUT_WR);
    else
        cut_off(connection, ABX_NO_CAUSE, "");
    pipe_count -= ends[0] >= 0;
    abx_close(&ends[0]);
    abx_close(&ends[1]);
    return NULL;
}

/* When the server stops listening, what it has said must still reach the guest. After a shortage
 * here, though, both ends would wait for ever. */
static bool pass_up(struct connection *connection, const char *data, size_t length)
{
    if (abx_write_all(connection->server, data, length) == 0)
        return true;
    if (abx_is_shortage(errno))
        cut_off(connection, ABX_NO_CAUSE, "");
    return false;
}

static void carry_up(struct connection *connection)
{
    struct abx_inspection *inspection = &connection->inspection;
    char data[CHUNK];
    size_t held = 0;
    ssize_t length = 0;
    while ((length = read(connection->guest, data + held, sizeof data - held)) > 0) {
        held += (size_t)length;
        size_t passed = abx_inspect(inspection, data, held);
        if (inspection->cause || held - passed == sizeof data) {
            cut_off(connection, inspection->cause ?: ABX_BAD_PROTOCOL, inspection->claimed);
            return;
        }
        if (!spend(connection, &connection->sent, passed) || !pass_up(connection, data, passed))
            return;
        held -= passed;
        memmove(data, data + passed, held);
    }
    if (length == 0 && held == 0)
        shutdown(connection->server, SHUT_WR);
    else
        cut_off(connection, length == 0 ? ABX_BAD_PROTOCOL : ABX_NO_CAUSE, "");
}

static int start_thread(pthread_t *thread, void *(*work)(void *), struct connection *connection)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int errnum = pthread_create(thread, &attributes, work, connection);
    pthread_attr_destroy(&attributes);
    if (errnum != 0)
        cut_off(connection, ABX_UNREACHABLE, "the host is short of threads");
    return errnum;
}

static void carry(struct connection *connection)
{
    const int on = 1;
    pthread_t down;
    setsockopt(connection->guest, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(connection->server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(connection->server, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    if (start_thread(&down, carry_down, connection) != 0)
        return;
    carry_up(connection);
    connection->sent_all = abx_now();
    pthread_join(down, NULL);
}

static void release(struct connection *connection)
{
    pthread_mutex_lock(&lock);
    tell_locked(connection);
    *connection->place = NULL;
    pthread_mutex_unlock(&lock);
    abx_close(&connection->guest);
    abx_close(&connection->server);
    free(connection);
    open_count--;
}

static void *serve(void *argument)
{
    struct connection *connection = argument;
    pthread_mutex_lock(&lock);
    struct abx_attempt attempt = connection->attempt;
    pthread_mutex_unlock(&lock);
    int server = abx_dial(route, &attempt);
    pthread_mutex_lock(&lock);
    connection->server = server;
    connection->attempt = attempt;
    pthread_mutex_unlock(&lock);
    if (connection->server >= 0)
        carry(connection);
    else
        cut_off(connection, attempt.cause, attempt.detail);
    release(connection);
    return NULL;
}

/* An address has no name to hold the guest to. */
static void begin(int *guest, struct abx_attempt *attempt, const char *name)
{
    pthread_t thread;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        attempt->cause = ABX_UNREACHABLE;
        abx_tell(attempt);
        return;
    }
    *connection = (struct connection){
        connections, abx_take_fd(guest), -1, .attempt = *attempt,
        .inspection = {name, (uint16_t)attempt->port, name ? ABX_OPENING : ABX_OPAQUE}};
    open_count++;
    pthread_mutex_lock(&lock);
    while (*connection->place)
        connection->place++;
    *connection->place = connection;
    pthread_mutex_unlock(&lock);
    if (start_thread(&thread, serve, connection) == 0)
        pthread_detach(thread);
    else
        release(connection);
}

static enum abx_cause judge(struct abx_endpoint endpoint, const char *name)
{
    if (name ? !abx_allows_name(route, name, endpoint.port) : !abx_allows_address(route, endpoint))
        return ABX_NOT_LISTED;
    return traffic_left == 0 ? ABX_MAX_TRAFFIC : ended ? ABX_UNREACHABLE : ABX_NO_CAUSE;
}

/* The address that the guest dialled says what it wants. */
bool abx_accept(int listener)
{
    union abx_socket_address dialled = {0};
    ABX_AUTO_FD guest = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (guest < 0 && errno != EAGAIN && abx_is_shortage(errno))
        abx_poll(NULL, 0, abx_after(10 * ABX_MILLISECOND));
    if (guest < 0 || getsockname(guest, &dialled.any, &(socklen_t){sizeof dialled}) < 0)
        return false;
    struct abx_endpoint endpoint = abx_endpoint_of(&dialled);
    const char *name = abx_name_at(endpoint.address);
    struct abx_attempt attempt =
        abx_attempt_at(name ?: abx_show_address(endpoint.address).text, endpoint.port, ABX_TCP);
    enum abx_cause cause = judge(endpoint, name);
    if (cause)
        abx_turn_away(attempt, cause);
    else if (abx_admit(&attempt))
        begin(&guest, &attempt, name);
    sever(guest);
    return true;
}
