/* One call that waits for an answer. Failure is -1 with errno set. */
#pragma once

#include <limits.h>

#include "broker/broker.h"

/* An answer: the kernel is to perform the call after all, under the command's own confinement. */
#define ABX_GO_ON 1

struct abx_call {
    const struct abx_broker *broker;
    int listener;
    struct seccomp_notif notice;
    int thread; /* the caller's folder in /proc */
    bool *denied;
};

static inline int abx_answer_with(int errnum)
{
    errno = errnum;
    return -1;
}

/* For what the sandbox refuses, unlike what the kernel does. */
static inline int abx_deny(const struct abx_call *call, int errnum)
{
    *call->denied = true;
    return abx_answer_with(errnum);
}

/* call.c: copies of what the caller's pointers lead to. */
int abx_fetch(const struct abx_call *call, uint64_t address, void *copy, size_t size);
int abx_fetch_path(const struct abx_call *call, uint64_t address, char path[PATH_MAX]);

/* call.c: an O_PATH descriptor for what the caller means. An empty path means `folder` itself. */
int abx_resolve(const struct abx_call *call, int folder, const char *path, int flags);

/* metadata.c */
int abx_change_metadata(const struct abx_call *call);

/* renames.c */
int abx_prepare_rename(const struct abx_call *call);

/* sockets.c */
int abx_attach_socket(const struct abx_call *call);
