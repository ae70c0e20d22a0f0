/* Monotonic time in nanoseconds, and waiting until a point in it. */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <time.h>

#define ABX_NEVER INT64_MAX
#define ABX_MILLISECOND INT64_C(1000000)
#define ABX_SECOND INT64_C(1000000000)

int64_t abx_now(void);

/* An enormous time is ABX_NEVER, and a negative one is 0. */
int64_t abx_from_seconds(double seconds);
double abx_to_seconds(int64_t span);

/* A time too far off for 64 bits becomes the nearest that fits. */
int64_t abx_from_timespec(struct timespec time);
struct timespec abx_to_timespec(int64_t time);

/* The moment `span` from now. */
int64_t abx_after(int64_t span);

/* The time left in the form that poll takes, rounded up. */
int abx_milliseconds_until(int64_t deadline);

/* Like poll, but unmoved by signals. */
int abx_poll(struct pollfd *fds, nfds_t count, int64_t deadline);
int abx_poll_one(int fd, short events, int64_t deadline);
