/*
 * Unix sockets in the sandbox's private folder. The runner binds or connects a new socket, and puts
 * it in the place of the caller's, so that the address can't change after it has been judged.
 */
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "broker/call.h"

/* An abstract name belongs to the host's network. */
static int fetch_address(const struct abx_call *call, struct sockaddr_un *address)
{
    socklen_t size = (socklen_t)call->notice.data.args[2];
    *address = (struct sockaddr_un){0};
    if (size < sizeof address->sun_family || size > sizeof *address)
        return abx_answer_with(EINVAL);
    ABX_TRY(abx_fetch(call, call->notice.data.args[1], address, size));
    if (address->sun_path[sizeof address->sun_path - 1] != '\0')
        return abx_answer_with(ENAMETOOLONG);
    return address->sun_family == AF_UNIX && address->sun_path[0] ? 0 : abx_deny(call, EACCES);
}

static int octal_after(const struct abx_call *call, const char *entry, const char *key)
{
    char text[256];
    if (abx_read_text_at(call->thread, entry, text, sizeof text) < 0)
        return abx_answer_with(errno == ENOENT ? EBADF : errno);
    const char *line = strstr(text, key);
    return line ? (int)(strtoul(line + strlen(key), NULL, 8) & INT_MAX) : abx_answer_with(EBADF);
}

/* By the caller's own words, which getsockname gives back. The runner's Landlock rules judge it. */
static int bind_as_caller(const struct abx_call *call, int fd, const struct sockaddr_un *address)
{
    ABX_AUTO_FD ours = open(".", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD theirs = abx_resolve(call, AT_FDCWD, "", 0);
    int mask = octal_after(call, "status", "\nUmask:");
    if (ours < 0 || theirs < 0 || mask < 0 || fchdir(theirs) < 0)
        return -1;
    mode_t usual = umask((mode_t)mask);
    int errnum = bind(fd, (const void *)address, sizeof *address) < 0 ? errno : 0;
    umask(usual);
    if (fchdir(ours) < 0)
        return -1;
    return errnum ? abx_answer_with(errnum) : 0;
}

static int connect_inside(const struct abx_call *call, int fd, struct sockaddr_un *address)
{
    char path[PATH_MAX];
    ABX_AUTO_FD door = abx_resolve(call, AT_FDCWD, address->sun_path, 0);
    if (door < 0 || abx_path_of(door, path) < 0)
        return -1;
    if (!abx_path_within(path, call->broker->sockets))
        return abx_deny(call, EACCES);
    (void)snprintf(address->sun_path, sizeof address->sun_path, "%s", abx_link_to(door).text);
    return connect(fd, (void *)address, sizeof *address);
}

int abx_attach_socket(const struct abx_call *call)
{
    struct sockaddr_un address;
    int theirs = (int)call->notice.data.args[0];
    char entry[32];
    (void)snprintf(entry, sizeof entry, "fdinfo/%d", theirs);
    int flags = octal_after(call, entry, "flags:");
    ABX_TRY(flags);
    ABX_TRY(fetch_address(call, &address));
    ABX_AUTO_FD ours = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    ABX_TRY(ours);
    ABX_TRY(call->notice.data.nr == SYS_bind ? bind_as_caller(call, ours, &address)
                                             : connect_inside(call, ours, &address));
    ABX_TRY(fcntl(ours, F_SETFL, flags & O_NONBLOCK));
    struct seccomp_notif_addfd swap = {
        .id = call->notice.id,
        .flags = SECCOMP_ADDFD_FLAG_SETFD,
        .srcfd = (uint32_t)ours,
        .newfd = (uint32_t)theirs,
        .newfd_flags = (uint32_t)flags & O_CLOEXEC,
    };
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &swap) < 0 ? -1 : 0;
}
