/* A thread for each standard stream, since the host's own descriptors have to stay blocking. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "screen.h"
#include "session.h"

enum {
    CHUNK = 128 << 10,
    MAX_REST = 16 << 20, /* far more than a pipe and a socket hold */
    KEPT = 16 << 10,     /* of the head and of the tail: as much as a summary could show */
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
    size_t head_size, kept_length;
    char kept[2 * KEPT];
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

static void keep_ends(struct pump *pump, const char *data, size_t length)
{
    size_t filling = MIN(length, pump->head_size + KEPT - pump->kept_length);
    size_t shift = MIN(length - filling, KEPT);
    char *tail = pump->kept + pump->head_size;
    memcpy(pump->kept + pump->kept_length, data, filling);
    pump->kept_length += filling;
    memmove(tail, tail + shift, KEPT - shift);
    memcpy(tail + KEPT - shift, data + length - shift, shift);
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
    if (length > 0)
        keep_ends(pump, pump->chunk, (size_t)length);
    pthread_mutex_unlock(&pump->reading);
    return length > 0 ? (size_t)length : 0;
}

/* Returns false once the reader has gone. */
static bool pass_on(struct pump *pump, const char *data, size_t size, bool filtered)
{
    if (filtered)
        size = screen_filter(&pump->screen, data, size, pump->shown);
    if (write_all(pump->stream, filtered ? pump->shown : data, size))
        return true;
    if (errno != EPIPE && errno != ECONNRESET && !filtered)
        fail_errno("streams", "write the command's output");
    return false;
}

static void restore_screen(struct pump *pump)
{
    write_all(pump->stream, pump->shown, screen_restore(&pump->screen, pump->shown));
}

static void *pump_output(void *argument)
{
    struct pump *pump = argument;
    bool filtered = isatty(pump->stream);
    for (size_t size; (size = next_chunk(pump)) > 0 && pass_on(pump, pump->chunk, size, filtered);)
        continue;
    sandbox_job_close(pump->job, pump->stream, NULL);
    restore_screen(pump);
    write_all(pump->endings, "", 1);
    return NULL;
}

void show_output(int stream, const char *data, size_t length)
{
    struct pump *pump = &pumps[stream];
    pump->stream = stream;
    pump->screen = (struct screen){0};
    for (size_t at = 0;
         at < length && pass_on(pump, data + at, MIN(length - at, CHUNK), isatty(stream));)
        at += CHUNK;
    restore_screen(pump);
}

/* The locks stay taken: after an interruption, a pump may still be at work. */
void recall_output(sandbox_result *result)
{
    for (struct pump *pump = &pumps[SANDBOX_STDOUT]; pump <= &pumps[SANDBOX_STDERR]; pump++) {
        sandbox_output *output = pump->stream == SANDBOX_STDOUT ? &result->out : &result->err;
        if (pthread_mutex_trylock(&pump->reading) != 0)
            continue;
        output->data = pump->kept;
        output->length = pump->kept_length;
        output->cut = MIN(pump->head_size, pump->kept_length);
    }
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
        fail_errno("streams", "make a pipe");
    for (int stream = 0; stream < 3; stream++) {
        struct pump *pump = &pumps[stream];
        pump->job = job;
        pump->stream = stream;
        pthread_mutex_init(&pump->reading, NULL);
        pump->endings = endings[1];
        pump->head_size =
            command->max_output ? MIN(command->max_output - command->max_output / 2, KEPT) : KEPT;
        pump->screen.interactive = is_raw(); /* or the answer to a query would go to the shell */
        if (sandbox_job_stream_fd(job, stream, NULL) >= 0)
            start_thread(stream == SANDBOX_STDIN ? pump_input : pump_output, pump);
    }
    return endings[0];
}
