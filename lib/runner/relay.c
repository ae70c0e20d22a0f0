#include "runner/relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "runner/keys.h"

enum {
    USUAL_PIPE = 64 << 10,
    WIDE_PIPE = 256 << 10,
    TERMINAL_BACKLOG = 256 << 10 /* more than a terminal can hold */
};

void abx_relay_close(struct abx_relay *relay)
{
    abx_close(&relay->from);
    abx_close(&relay->to);
}

struct pollfd abx_relay_wants(const struct abx_relay *relay)
{
    bool for_room = relay->to >= 0 && (relay->blocked || relay->held > 0);
    return (struct pollfd){for_room ? relay->to : relay->from, for_room ? POLLOUT : POLLIN, 0};
}

/* A daemon's later output is read and dropped, so that it neither blocks nor dies of SIGPIPE. */
static void drop(struct abx_relay *relay)
{
    static char bin[USUAL_PIPE];
    ssize_t length = read(relay->from, bin, sizeof bin);
    if (length > 0)
        relay->taken += (uint64_t)length;
    else if (length == 0 || errno != EAGAIN)
        abx_relay_close(relay);
}

/* A reader that leaves early breaks the writer's pipe, as anywhere. After the end it mustn't. */
static void lose_reader(struct abx_relay *relay)
{
    relay->held = 0;
    abx_close(&relay->to);
    if (relay->inbound || (!relay->flushing && !relay->terminal))
        abx_relay_close(relay);
}

static void count(struct abx_relay *relay, ssize_t length)
{
    relay->taken += (uint64_t)length;
    relay->allowance -= (uint64_t)length;
}

/* Only for a stream that has shown itself to be busy: pipe pages count against the user. */
static void widen(struct abx_relay *relay)
{
    relay->widened = true;
    int pipe = relay->inbound ? relay->to : relay->from;
    if (fcntl(pipe, F_GETPIPE_SZ) < WIDE_PIPE) /* with pages of 64 KiB it is wider already */
        fcntl(pipe, F_SETPIPE_SZ, WIDE_PIPE);
    if (!relay->inbound)
        setsockopt(relay->to, SOL_SOCKET, SO_SNDBUF, &(int){WIDE_PIPE}, sizeof(int));
}

static void splice_some(struct abx_relay *relay, uint64_t wanted)
{
    size_t most = ABX_MIN(ABX_MIN(relay->allowance, wanted), WIDE_PIPE);
    ssize_t length = splice(relay->from, NULL, relay->to, NULL, most, SPLICE_F_NONBLOCK);
    if (length > 0) {
        count(relay, length);
        relay->blocked = false;
        if (!relay->widened && relay->taken > WIDE_PIPE)
            widen(relay);
    } else if (length == 0) {
        abx_relay_close(relay);
    } else if (abx_is_shortage(errno)) { /* mostly EAGAIN, from the side that wasn't waited for */
        relay->blocked = !relay->blocked;
    } else {
        lose_reader(relay);
    }
}

/* A terminal has no end to close. Its reader sees one when ^D is typed on an empty line. */
static void type_end_of_input(struct abx_relay *relay, int last)
{
    struct termios modes;
    abx_close(&relay->from);
    if (tcgetattr(relay->to, &modes) < 0)
        return;
    relay->buffer[0] = relay->buffer[1] = (char)modes.c_cc[VEOF];
    relay->held = last == '\n' || last == '\r' ? 1 : 2;
}

static void refill(struct abx_relay *relay)
{
    int last = relay->sent > 0 ? relay->buffer[relay->sent - 1] : '\n';
    ssize_t length =
        read(relay->from, relay->buffer, ABX_MIN(relay->allowance, sizeof relay->buffer));
    if (length < 0 && errno == EAGAIN) {
        relay->allowance = relay->flushing ? 0 : relay->allowance;
        return;
    }
    relay->sent = 0;
    if (length > 0) {
        count(relay, length);
        relay->held = abx_take_keys(relay->to, relay->signalman, relay->buffer, (size_t)length);
    } else if (relay->inbound) {
        type_end_of_input(relay, last);
    } else {
        abx_relay_close(relay);
    }
}

static void copy_some(struct abx_relay *relay)
{
    do {
        if (relay->held == 0 && relay->from >= 0)
            refill(relay);
        if (relay->held == 0)
            break;
        ssize_t length = write(relay->to, relay->buffer + relay->sent, relay->held);
        if (length < 0 && errno != EAGAIN)
            lose_reader(relay);
        if (length < 0)
            return;
        relay->sent += (size_t)length;
        relay->held -= (size_t)length;
    } while (relay->flushing && relay->allowance > 0);
    if (relay->from < 0 && relay->held == 0)
        abx_relay_close(relay);
}

void abx_relay_step_to(struct abx_relay *relay, uint64_t end)
{
    if (relay->to < 0 && relay->from >= 0)
        drop(relay);
    else if (relay->to >= 0 && relay->terminal)
        copy_some(relay);
    else if (relay->to >= 0 && relay->allowance > 0)
        splice_some(relay, end - relay->taken);
    if (relay->allowance == 0 && relay->held == 0)
        abx_close(&relay->to);
}

void abx_relay_step(struct abx_relay *relay)
{
    abx_relay_step_to(relay, UINT64_MAX);
}

uint64_t abx_relay_written(const struct abx_relay *relay)
{
    int waiting = 0;
    if (relay->from >= 0 && !relay->terminal)
        ioctl(relay->from, FIONREAD, &waiting);
    return relay->taken + (uint64_t)waiting;
}

uint64_t abx_relay_wind_up(struct abx_relay *relay)
{
    if (relay->inbound)
        abx_relay_close(relay);
    if (relay->from < 0)
        return relay->taken;

    uint64_t total = abx_relay_written(relay);
    relay->flushing = true;
    relay->allowance =
        ABX_MIN(relay->allowance, relay->terminal ? TERMINAL_BACKLOG : total - relay->taken);
    if (relay->to >= 0)
        abx_relay_step(relay);
    return relay->terminal ? relay->taken : total;
}
