#include "host/post.h"

#include "base/clock.h"

int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds)
{
    do {
        if (abx_send(channel, message, length, fds, 0) == 0)
            return 0;
    } while (errno == EAGAIN && abx_poll_one(channel, POLLOUT, ABX_NEVER) > 0);
    return -1;
}
