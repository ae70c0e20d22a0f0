#include "host/spawn/poller.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

int abx_poller_open(struct abx_poller *poller)
{
    struct epoll_event event = {.events = EPOLLIN};
    memset(poller->polled, -1, sizeof poller->polled);
    poller->due = ABX_NEVER;
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    poller->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (poller->fd >= 0 && poller->timer >= 0 &&
        epoll_ctl(poller->fd, EPOLL_CTL_ADD, poller->timer, &event) == 0)
        return 0;
    abx_poller_close(poller);
    return -1;
}

/* A descriptor that was watched may be closed by now, and its number anyone's. None of those can be
 * in this poller, though, so removing them is harmless. */
int abx_poller_update(struct abx_poller *poller, const struct pollfd *watched, size_t count,
                      int64_t due)
{
    struct itimerspec alarm = {.it_value = abx_to_timespec(due == ABX_NEVER ? 0 : ABX_MAX(due, 1))};
    for (size_t i = 0; i < count; i++) {
        struct epoll_event event = {.events = watched[i].events == POLLIN ? EPOLLIN : EPOLLOUT};
        if (watched[i].fd == poller->polled[i])
            continue;
        if (poller->polled[i] >= 0)
            epoll_ctl(poller->fd, EPOLL_CTL_DEL, poller->polled[i], NULL);
        poller->polled[i] = -1;
        if (watched[i].fd >= 0)
            ABX_TRY(epoll_ctl(poller->fd, EPOLL_CTL_ADD, watched[i].fd, &event));
        poller->polled[i] = watched[i].fd;
    }
    if (due != poller->due) /* setting it again would make it unreadable for a moment */
        ABX_TRY(timerfd_settime(poller->timer, TFD_TIMER_ABSTIME, &alarm, NULL));
    poller->due = due;
    return 0;
}

void abx_poller_close(struct abx_poller *poller)
{
    abx_close(&poller->fd);
    abx_close(&poller->timer);
}
