/* One descriptor for an event loop, readable when a job or a cell has work to do. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

#define ABX_MOST_POLLED 8
#define ABX_NO_POLLER ((struct abx_poller){.fd = -1, .timer = -1})

struct abx_poller {
    int fd, timer;
    int polled[ABX_MOST_POLLED];
    int64_t due;
};

/* Failure is -1 with errno set. An entry with a negative descriptor isn't watched. */
int abx_poller_open(struct abx_poller *poller);
int abx_poller_update(struct abx_poller *poller, const struct pollfd *watched, size_t count,
                      int64_t due);
void abx_poller_close(struct abx_poller *poller);
