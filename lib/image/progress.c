#include "image/progress.h"

#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* The kernel sends either signal to the thread that wrote, so that thread can take it back. */
int abx_write_quietly(int fd, const void *data, size_t length)
{
    sigset_t signals;
    sigset_t usual;
    sigset_t pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &usual);
    sigpending(&pending);
    int status = abx_write_all(fd, data, length);
    int errnum = errno;
    int raised = errnum == EPIPE ? SIGPIPE : errnum == EFBIG ? SIGXFSZ : 0;
    if (status < 0 && raised && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    errno = errnum;
    return status;
}

static void tell_bytes(int fd, const char *text, size_t length)
{
    char line[1024];
    struct pollfd room = {fd, POLLOUT};
    if (fd == 0 || poll(&room, 1, 0) <= 0)
        return;
    size_t used = abx_escape(line, sizeof line, text, length, ABX_ONE_LINE, NULL);
    line[used] = '\n';
    abx_write_quietly(fd, line, used + 1);
}

void abx_show_progress(int fd, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tell_bytes(fd, text, strlen(text));
}

void abx_show_output(struct abx_lines *lines, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (data[i] == '\n') {
            tell_bytes(lines->fd, lines->text, lines->length);
            lines->length = 0;
        } else if (lines->length < sizeof lines->text) {
            lines->text[lines->length++] = data[i];
        }
    }
}
