#include "host/post.h"

#include <pthread.h>
#include <sys/resource.h>

#include "base/clock.h"

/*
 * The kernel refuses descriptors once the sender's user has more in flight than the sender's soft
 * limit on open files. An ordinary user's guests count as that user, and one can park a little more
 * than its `open_files` in a socket, which would shut a host with the usual 1024 out of every
 * sandbox. So the limit is lifted for one call that doesn't block. Callers hold forks off.
 */
static int send_with_limit_lifted(int channel, const void *message, size_t length,
                                  const struct abx_fds *fds)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct rlimit usual;
    pthread_mutex_lock(&lock);
    bool lifted = getrlimit(RLIMIT_NOFILE, &usual) == 0 &&
                  setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual.rlim_max, usual.rlim_max}) == 0;
    int status = abx_send(channel, message, length, fds, MSG_DONTWAIT);
    int errnum = errno;
    if (lifted)
        setrlimit(RLIMIT_NOFILE, &usual);
    pthread_mutex_unlock(&lock);
    errno = errnum;
    return status;
}

int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds)
{
    do {
        if (abx_send(channel, message, length, fds, 0) == 0 ||
            (errno == ETOOMANYREFS && send_with_limit_lifted(channel, message, length, fds) == 0))
            return 0;
    } while (errno == EAGAIN && abx_poll_one(channel, POLLOUT, ABX_NEVER) > 0);
    return -1;
}
