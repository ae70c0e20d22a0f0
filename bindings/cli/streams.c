/* A thread for each standard stream, since the host's own descriptors have to stay blocking. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli.h"
#include "screen.h"

enum {
    CHUNK = 128 << 10,
    MAX_REST = 16 << 20, /* far more than a pipe and a socket hold */
    PATIENCE = 5         /* seconds */
};

struct pump {
    sandbox_job *job;
    int stream;
    int endings;
    struct screen screen;
    pthread_mutex_t reading;
    char *rest; /* read ahead, to be passed on first */
    size_t rest_length, rest_passed;
    char chunk[CHUNK], shown[CHUNK + SCREEN_HELD];
};

static struct pump pumps[3];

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

static size_t next_chunk(struct pump *pump)
{
    pthread_mutex_lock(&pump->reading);
    ptrdiff_t length = (ptrdiff_t)MIN(pump->rest_length - pump->rest_passed, CHUNK);
    if (length > 0) {
        memcpy(pump->chunk, pump->rest + pump->rest_passed, (size_t)length);
        pump->rest_passed += (size_t)length;
    } else {
        length =
            sandbox_job_read(pump->job, pump->stream, pump->chunk, CHUNK, SANDBOX_FOREVER, NULL);
    }
    pthread_mutex_unlock(&pump->reading);
    return length > 0 ? (size_t)length : 0;
}

static void *pump_output(void *argument)
{
    struct pump *pump = argument;
    bool filtered = isatty(pump->stream);
    for (size_t size; (size = next_chunk(pump)) > 0;) {
        if (filtered)
            size = screen_filter(&pump->screen, pump->chunk, size, pump->shown);
        if (write_all(pump->stream, filtered ? pump->shown : pump->chunk, size))
            continue;
        if (errno != EPIPE && errno != ECONNRESET && !filtered)
            fail("write the command's output: %s", strerror(errno));
        break;
    }
    sandbox_job_close(pump->job, pump->stream, NULL);
    write_all(pump->stream, pump->shown, screen_restore(&pump->screen, pump->shown));
    write_all(pump->endings, "", 1);
    return NULL;
}

void collect_remaining_output(void)
{
    struct timespec until = {.tv_sec = time(NULL) + PATIENCE};
    for (struct pump *pump = &pumps[SANDBOX_STDOUT]; pump <= &pumps[SANDBOX_STDERR]; pump++) {
        if (pthread_mutex_timedlock(&pump->reading, &until) != 0)
            continue;
        pump->rest = malloc(MAX_REST);
        for (ptrdiff_t length = 1; pump->rest && length > 0;) {
            length = sandbox_job_read(pump->job, pump->stream, pump->rest + pump->rest_length,
                                      MAX_REST - pump->rest_length,
                                      (double)(until.tv_sec - time(NULL)), NULL);
            pump->rest_length += length > 0 ? (size_t)length : 0;
        }
        pthread_mutex_unlock(&pump->reading);
    }
}

int start_streams(sandbox_job *job, const sandbox_command *command)
{
    int endings[2];
    if (pipe2(endings, O_CLOEXEC) < 0)
        fail("make a pipe: %s", strerror(errno));
    for (int stream = 0; stream < 3; stream++) {
        struct pump *pump = &pumps[stream];
        pump->job = job;
        pump->stream = stream;
        pthread_mutex_init(&pump->reading, NULL);
        pump->endings = endings[1];
        pump->screen.interactive = command->terminal;
        if (sandbox_job_stream_fd(job, stream, NULL) >= 0)
            start_thread(stream == SANDBOX_STDIN ? pump_input : pump_output, pump);
    }
    return endings[0];
}
