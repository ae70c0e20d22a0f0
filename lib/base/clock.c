#include "base/clock.h"

#include <errno.h>
#include <limits.h>

int64_t abx_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return abx_from_timespec(now);
}

int64_t abx_from_timespec(struct timespec time)
{
    const int64_t farthest = INT64_MAX / ABX_SECOND - 1;
    if (time.tv_sec > farthest || time.tv_sec < -farthest)
        return (time.tv_sec > 0 ? farthest : -farthest) * ABX_SECOND;
    return time.tv_sec * ABX_SECOND + time.tv_nsec;
}

struct timespec abx_to_timespec(int64_t time)
{
    int64_t rest = time % ABX_SECOND;
    return (struct timespec){time / ABX_SECOND - (rest < 0), rest < 0 ? rest + ABX_SECOND : rest};
}

int64_t abx_from_seconds(double seconds)
{
    const double century = 3.2e9;
    return seconds >= century ? ABX_NEVER : seconds > 0 ? (int64_t)(seconds * 1e9) : 0;
}

double abx_to_seconds(int64_t span)
{
    return (double)span / 1e9;
}

int64_t abx_after(int64_t span)
{
    int64_t now = abx_now();
    return span >= ABX_NEVER - now ? ABX_NEVER : now + span;
}

int abx_milliseconds_until(int64_t deadline)
{
    if (deadline == ABX_NEVER)
        return -1;
    int64_t left = (deadline - abx_now() + ABX_MILLISECOND - 1) / ABX_MILLISECOND;
    return left <= 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

int abx_poll(struct pollfd *fds, nfds_t count, int64_t deadline)
{
    int ready = 0;
    do
        ready = poll(fds, count, abx_milliseconds_until(deadline));
    while (ready < 0 ? errno == EINTR : ready == 0 && abx_now() < deadline);
    return ready;
}

int abx_poll_one(int fd, short events, int64_t deadline)
{
    struct pollfd wanted = {.fd = fd, .events = events};
    return abx_poll(&wanted, 1, deadline);
}
