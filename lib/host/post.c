#include "host/post.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"

enum {
    COURIER_STACK = 64 << 10
};

struct parcel {
    int channel;
    const void *message;
    size_t length;
    const struct abx_fds *fds;
    volatile int errnum;
};

/* Runs in the host's memory, with every signal blocked, while the calling thread waits. */
static int deliver(void *argument)
{
    struct parcel *parcel = argument;
    struct rlimit files;
    bool sent =
        getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0 &&
        abx_send(parcel->channel, parcel->message, parcel->length, parcel->fds, MSG_DONTWAIT) == 0;
    parcel->errnum = sent ? 0 : errno;
    return 0;
}

/* glibc's other name for clone. ThreadSanitizer takes a call of the usual one for a fork. */
int abx_clone(int (*start)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

/* With no exit signal, the child is hidden from the host's SIGCHLD handler and from its `wait`. */
static int run_courier(struct parcel *parcel)
{
    sigset_t all;
    sigset_t before;
    int cancelling = 0;
    ABX_AUTO_FREE char *stack = malloc(COURIER_STACK);
    if (!stack)
        return -1;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child =
        abx_clone(deliver, stack + COURIER_STACK, CLONE_VM | CLONE_FILES | CLONE_VFORK, parcel);
    while (child > 0 && waitpid(child, NULL, __WALL) < 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancelling, NULL);
    return child < 0 ? -1 : 0;
}

int abx_post(int channel, const void *message, size_t length, const struct abx_fds *fds)
{
    do {
        if (abx_send(channel, message, length, fds, 0) == 0)
            return 0;
        if (errno == ETOOMANYREFS && fds && fds->sender.pid == 0) {
            struct parcel parcel = {channel, message, length, fds, ETOOMANYREFS};
            ABX_TRY(run_courier(&parcel));
            if ((errno = parcel.errnum) == 0)
                return 0;
        }
    } while (errno == EAGAIN && abx_poll_one(channel, POLLOUT, ABX_NEVER) > 0);
    return -1;
}
