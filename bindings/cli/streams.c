/* A thread for each standard stream, since the host's own descriptors have to stay blocking. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "screen.h"

enum {
    CHUNK = 128 << 10
};

struct pump {
    sandbox_job *job;
    int stream;
    int endings;
    struct screen screen;
    char chunk[CHUNK], shown[CHUNK + SCREEN_HELD];
};

static bool send_all(sandbox_job *job, const char *data, ptrdiff_t length)
{
    for (ptrdiff_t sent = 0; length > 0; data += sent, length -= sent) {
        sent = sandbox_job_write(job, data, (size_t)length, SANDBOX_FOREVER, NULL);
        if (sent < 0)
            return false;
    }
    return true;
}

static void *pump_input(void *argument)
{
    struct pump *pump = argument;
    for (;;) {
        ssize_t length = read(STDIN_FILENO, pump->chunk, CHUNK);
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
        else if (length <= 0 || !send_all(pump->job, pump->chunk, length))
            break;
    }
    sandbox_job_close(pump->job, SANDBOX_STDIN, NULL);
    return NULL;
}

static void *pump_output(void *argument)
{
    struct pump *pump = argument;
    bool filtered = isatty(pump->stream);
    ptrdiff_t length = 0;
    while ((length = sandbox_job_read(pump->job, pump->stream, pump->chunk, CHUNK, SANDBOX_FOREVER,
                                      NULL)) > 0) {
        size_t size = (size_t)length;
        if (filtered)
            size = screen_filter(&pump->screen, pump->chunk, size, pump->shown);
        if (write_all(pump->stream, filtered ? pump->shown : pump->chunk, size))
            continue;
        if (errno != EPIPE)
            fail("write the command's output: %s", strerror(errno));
        break;
    }
    sandbox_job_close(pump->job, pump->stream, NULL);
    write_all(pump->endings, "", 1);
    return NULL;
}

int start_streams(sandbox_job *job, const sandbox_command *command)
{
    static struct pump pumps[3];
    int endings[2];
    if (pipe2(endings, O_CLOEXEC) < 0)
        fail("make a pipe: %s", strerror(errno));
    for (int stream = 0; stream < 3; stream++) {
        struct pump *pump = &pumps[stream];
        pump->job = job;
        pump->stream = stream;
        pump->endings = endings[1];
        pump->screen.interactive = command->terminal;
        if (sandbox_job_stream_fd(job, stream, NULL) >= 0)
            start_thread(stream == SANDBOX_STDIN ? pump_input : pump_output, pump);
    }
    return endings[0];
}
