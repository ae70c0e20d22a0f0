/* The C library's calls, with their failures dealt with. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail_errno("memory", "allocate");
    return memory;
}

char *join(const char *start, const char *end)
{
    char *text = allocate(strlen(start) + strlen(end) + 1, 1);
    stpcpy(stpcpy(text, start), end);
    return text;
}

void finish_output(const char *what)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        fail_errno("streams", "write %s", what);
}

void start_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, work, argument);
    if (errno != 0)
        fail_errno("threads", "start a thread");
    pthread_detach(thread);
}

bool write_all(int fd, const char *data, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, data, length);
        if (written < 0 && errno == EAGAIN) /* someone else made it non-blocking */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        data += written > 0 ? written : 0;
        length -= written > 0 ? (size_t)written : 0;
    }
    return true;
}
