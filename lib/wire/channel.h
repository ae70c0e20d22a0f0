/* Whole messages, with descriptors, over SOCK_SEQPACKET. Failure is -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define ABX_MAX_FDS 132
#define ABX_AUTO_FDS ABX_CLEANUP(abx_fds_close) struct abx_fds

struct abx_fds {
    size_t count;
    int fd[ABX_MAX_FDS];
    /* Sent if `pid` is set, and checked by the kernel. Received on a socket with SO_PASSCRED. */
    struct ucred sender;
};

void abx_fds_add(struct abx_fds *fds, int fd);
void abx_fds_close(struct abx_fds *fds);

/* `type` is SOCK_SEQPACKET or SOCK_STREAM. */
int abx_socket_pair(int type, int *ours, int *theirs);

/* A number that no other socket has had since boot, or 0. */
uint64_t abx_socket_cookie(int socket);

/* `fds` may be NULL. `flags` may be MSG_DONTWAIT. Never raises SIGPIPE. */
int abx_send(int channel, const void *message, size_t length, const struct abx_fds *fds, int flags);

/*
 * Returns the message's length, or 0 once the peer is gone. A message that is too long, or that
 * brings descriptors when `fds` is NULL, is dropped whole, with EBADMSG.
 */
ssize_t abx_receive(int channel, void *message, size_t size, struct abx_fds *fds, int flags);

/* Receives a message that must have this type and exactly this size. A lost peer is EPIPE. */
int abx_expect(int channel, uint32_t type, void *message, size_t size, struct abx_fds *fds,
               int flags);

/* A pair for one of a job's streams. Where the kernel allows, no descriptor can be sent to `ours`.
 */
int abx_stream_pair(int *ours, int *theirs);
