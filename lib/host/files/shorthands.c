/* The common requests, each as one call. */
#include <agentbox.h>

#include "base/cleanup.h"
#include "base/error.h"

#define REQUEST(...) (&(sandbox_request){.size = sizeof(sandbox_request), __VA_ARGS__})

int sandbox_read_file(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err)
{
    return sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_READ, .path = path), reply, err);
}

int sandbox_write_file(sandbox *box, const char *path, const void *data, size_t length,
                       sandbox_error *err)
{
    return sandbox_call(
        box, REQUEST(.action = SANDBOX_ACTION_WRITE, .path = path, .data = data, .length = length),
        NULL, err);
}

int sandbox_stat(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err)
{
    return sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_STAT, .path = path), reply, err);
}

int sandbox_list(sandbox *box, const char *path, sandbox_reply **reply, sandbox_error *err)
{
    return sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_LIST, .path = path), reply, err);
}

int sandbox_mkdir(sandbox *box, const char *path, uint32_t flags, sandbox_error *err)
{
    return sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_MKDIR, .path = path, .flags = flags),
                        NULL, err);
}

int sandbox_remove(sandbox *box, const char *path, uint32_t flags, sandbox_error *err)
{
    return sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_REMOVE, .path = path, .flags = flags),
                        NULL, err);
}

int sandbox_rename(sandbox *box, const char *path, const char *target, sandbox_error *err)
{
    return sandbox_call(
        box, REQUEST(.action = SANDBOX_ACTION_RENAME, .path = path, .target = target), NULL, err);
}

int sandbox_connect(sandbox *box, uint32_t port, sandbox_error *err)
{
    sandbox_reply *reply = NULL;
    ABX_TRY(
        sandbox_call(box, REQUEST(.action = SANDBOX_ACTION_CONNECT, .port = port), &reply, err));
    int fd = abx_take_fd(&reply->fd);
    sandbox_reply_free(reply);
    return fd;
}
