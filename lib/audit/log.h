/*
 * Where records go. Each is one write, so writers that share a file or a pipe need no lock, which a
 * guest that can see the file could hold. What can't be written waits here, in order.
 */
#pragma once

#include <sys/stat.h>

#include "audit/record.h"
#include "base/buffer.h"

struct abx_log {
    bool open;
    int fd;
    int reader;       /* of a regular file, or -1 */
    mode_t type;      /* S_IFREG and so on */
    const char *path; /* by which to make it again, or empty */
    struct abx_buffer backlog;
    size_t sent; /* of the backlog's first record, to a stream that took only a part */
};

/* Takes `fd`. From here on this process ignores SIGPIPE and SIGXFSZ. */
void abx_log_open(struct abx_log *log, int fd, const char *path);

/* Ends the record, and writes it if that takes no waiting. False if there is no room to keep it. */
bool abx_log_add(struct abx_log *log, struct abx_record *record);

/* Returns 0 if no record is left, or else -1 with errno set. Only a slow reader is waited for. */
int abx_log_flush(struct abx_log *log, int64_t deadline);
