#include "wire/channel.h"

#include <string.h>

#include "base/error.h"

union control {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(sizeof(int) * ABX_MAX_FDS) + CMSG_SPACE(sizeof(struct ucred))];
};

void abx_fds_add(struct abx_fds *fds, int fd)
{
    if (fd >= 0 && fds->count < ABX_MAX_FDS)
        fds->fd[fds->count++] = fd;
}

void abx_fds_close(struct abx_fds *fds)
{
    while (fds->count > 0)
        abx_close(&fds->fd[--fds->count]);
}

int abx_socket_pair(int type, int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    *ours = pair[0];
    *theirs = pair[1];
    return 0;
}

uint64_t abx_socket_cookie(int socket)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof cookie;
    return getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

static void attach(struct msghdr *header, int type, const void *data, size_t length)
{
    struct cmsghdr *part = (void *)((char *)header->msg_control + header->msg_controllen);
    memset(part, 0, CMSG_SPACE(length));
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = type;
    part->cmsg_len = CMSG_LEN(length);
    memcpy(CMSG_DATA(part), data, length);
    header->msg_controllen += CMSG_SPACE(length);
}

int abx_send(int channel, const void *message, size_t length, const struct abx_fds *fds, int flags)
{
    union control control;
    struct iovec body = {.iov_base = (void *)message, .iov_len = length};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1, .msg_control = &control};
    if (fds && fds->count > 0)
        attach(&header, SCM_RIGHTS, fds->fd, fds->count * sizeof(int));
    if (fds && fds->sender.pid != 0)
        attach(&header, SCM_CREDENTIALS, &fds->sender, sizeof fds->sender);

    while (sendmsg(channel, &header, flags | MSG_NOSIGNAL) < 0) {
        if (errno == ECONNRESET)
            errno = EPIPE;
        if (errno != EINTR)
            return -1;
    }
    return 0;
}

static void detach(struct msghdr *header, struct abx_fds *fds)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
        size_t length = part->cmsg_len - CMSG_LEN(0);
        if (part->cmsg_type == SCM_CREDENTIALS && length == sizeof fds->sender)
            memcpy(&fds->sender, CMSG_DATA(part), length);
        for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && at < length; at += sizeof(int)) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (fds->count == ABX_MAX_FDS) {
                close(fd);
                header->msg_flags |= MSG_TRUNC;
            }
            abx_fds_add(fds, fd);
        }
    }
}

/* ECONNRESET only says that the peer left mail unread. What it sent is still queued. Linux says it
 * once, and gVisor in place of every end. */
static ssize_t receive(int channel, struct msghdr *header, int flags)
{
    for (int resets = 0; resets < 2; resets += errno == ECONNRESET) {
        ssize_t length = recvmsg(channel, header, flags | MSG_CMSG_CLOEXEC);
        if (length >= 0 || (errno != EINTR && errno != ECONNRESET))
            return length;
    }
    header->msg_controllen = 0;
    return header->msg_flags = 0;
}

ssize_t abx_receive(int channel, void *message, size_t size, struct abx_fds *fds, int flags)
{
    union control control;
    struct iovec body = {.iov_base = message, .iov_len = size};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    if (fds) {
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
    }

    /* An end can be reported while the peer's last words are just arriving, so it is asked twice.
     */
    ssize_t length = receive(channel, &header, flags);
    if (length == 0 && header.msg_controllen == 0) {
        header.msg_controllen = fds ? sizeof control : 0;
        length = receive(channel, &header, flags | MSG_DONTWAIT);
        if (length < 0) /* it was an empty message, which nothing honest sends */
            return 0;
    }
    if (length < 0)
        return -1;

    if (fds)
        detach(&header, fds);
    if (!(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return length;
    errno = fds && !(header.msg_flags & MSG_TRUNC) ? EMFILE : EBADMSG;
    if (fds)
        abx_fds_close(fds);
    return -1;
}

int abx_expect(int channel, uint32_t type, void *message, size_t size, struct abx_fds *fds,
               int flags)
{
    ssize_t length = abx_receive(channel, message, size, fds, flags);
    if (length < 0)
        return -1;
    if ((size_t)length == size && memcmp(message, &type, sizeof type) == 0)
        return 0;
    if (fds)
        abx_fds_close(fds);
    errno = length == 0 ? EPIPE : EBADMSG;
    return -1;
}

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

/* Closing a stray descriptor could block. Before Linux 6.16 they can't be turned away. */
int abx_stream_pair(int *ours, int *theirs)
{
    ABX_TRY(abx_socket_pair(SOCK_STREAM, ours, theirs));
    bool refuses = setsockopt(*ours, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int)) == 0;
    return refuses || !abx_is_shortage(errno) ? 0 : -1;
}
