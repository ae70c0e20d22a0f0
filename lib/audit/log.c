#include "audit/log.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"

#define LARGEST_BACKLOG ((size_t)16 << 20)

/* The caller's own flags on a pipe are left alone, so it is opened anew. */
static void adopt(struct abx_log *log, int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    log->fd = fd;
    log->type = status.st_mode & S_IFMT;
    log->reader = log->type == S_IFREG ? open(abx_link_to(fd).text, O_RDONLY | O_CLOEXEC) : -1;
    if (log->type != S_IFIFO && log->type != S_IFCHR)
        return;
    int own = open(abx_link_to(fd).text, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own >= 0) {
        close(fd);
        log->fd = own;
    }
}

void abx_log_open(struct abx_log *log, int fd, const char *path)
{
    *log = (struct abx_log){.open = true, .path = path};
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    adopt(log, fd);
}

/* A file that has been deleted, as by rotation, would swallow the records. */
static int follow_path(struct abx_log *log, struct stat *status)
{
    ABX_TRY(fstat(log->fd, status));
    if (status->st_nlink > 0 || !log->path[0])
        return 0;
    int fd =
        open(log->path,
             O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    ABX_TRY(fd);
    abx_close(&log->fd);
    abx_close(&log->reader);
    adopt(log, fd);
    return fstat(log->fd, status);
}

/* A full disk can leave half a line. So can a write that is going on, which an empty one waits for.
 */
static bool ends_torn(const struct abx_log *log, off_t size)
{
    char last = '\n';
    struct stat later;
    return size > 0 && pread(log->reader, &last, 1, size - 1) == 1 && last != '\n' &&
           write(log->fd, "", 0) == 0 && fstat(log->fd, &later) == 0 && later.st_size == size;
}

/* After a part, all of it is written again, since another's record may have come in between. */
static int append(struct abx_log *log, const char *line, size_t length)
{
    struct stat status;
    ABX_TRY(follow_path(log, &status));
    struct iovec parts[] = {{(char *)"\n", ends_torn(log, status.st_size)}, {(char *)line, length}};
    ssize_t written = pwritev2(log->fd, parts, ABX_COUNT(parts), -1, RWF_APPEND);
    ABX_TRY(written);
    errno = ENOSPC;
    return (size_t)written == parts[0].iov_len + length ? 0 : -1;
}

static int stream(struct abx_log *log, const char *line, size_t length, int64_t deadline)
{
    while (log->sent < length) {
        int ready = abx_poll_one(log->fd, POLLOUT, deadline);
        errno = ready == 0 ? EAGAIN : errno;
        if (ready <= 0)
            return -1;
        ssize_t written = log->type == S_IFSOCK
                              ? send(log->fd, line + log->sent, length - log->sent, MSG_DONTWAIT)
                              : write(log->fd, line + log->sent, length - log->sent);
        if (written < 0 && (errno != EAGAIN || abx_now() >= deadline))
            return -1;
        log->sent += written < 0 ? 0 : (size_t)written;
    }
    log->sent = 0;
    return 0;
}

static int put(struct abx_log *log, const char *line, size_t length, int64_t deadline)
{
    return log->type == S_IFREG ? append(log, line, length) : stream(log, line, length, deadline);
}

int abx_log_flush(struct abx_log *log, int64_t deadline)
{
    struct abx_buffer *backlog = &log->backlog;
    size_t done = 0;
    while (done < backlog->length) {
        const char *line = backlog->data + done;
        size_t length =
            (size_t)((const char *)memchr(line, '\n', backlog->length - done) - line) + 1;
        if (put(log, line, length, deadline) < 0)
            break;
        done += length;
    }
    backlog->length -= done;
    if (done > 0)
        memmove(backlog->data, backlog->data + done, backlog->length);
    return backlog->length == 0 ? 0 : -1;
}

bool abx_log_add(struct abx_log *log, struct abx_record *record)
{
    abx_record_end(record);
    record->text[record->length - 1] = '\n';
    if (abx_log_flush(log, 0) == 0 && put(log, record->text, record->length, 0) == 0)
        return true;
    return log->backlog.length < LARGEST_BACKLOG &&
           abx_buffer_add(&log->backlog, record->text, record->length);
}
