/* A job as it reaches the runner. */
#pragma once

#include "runner/runner.h"
#include "wire/strings.h"

struct abx_task {
    struct abx_job job;
    struct abx_strings strings;
    int sockets[ABX_STREAMS]; /* to the host, or -1; whoever takes one sets it to -1 */
    int attachments[ABX_MAX_ATTACHMENTS];
    size_t attachment_count;
    const struct abx_regime *regime;
    int number; /* the runner's, in /proc */
    int channel;
};

/* command.c: returns when nothing of the command is left. */
void abx_run_command(struct abx_task *task, int signals);

/* files.c: returns an errno. */
int abx_serve_file(struct abx_task *task);

/* ports.c: returns the socket, or -1 with errno set. */
int abx_connect_port(uint32_t port);

/* runner.c: completes and sends a report. `socket` may be -1. */
void abx_send_report(int channel, struct abx_report report, int socket);
