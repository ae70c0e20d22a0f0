/*
 * The part of a runner that answers a supervised command's system calls. It notes refusals, makes a
 * cow mount's folders ready for a rename, and at the landlock level performs what Landlock can't
 * judge. It never lets a call go on because of what lies behind a pointer, since another thread
 * could change what lies there.
 */
#pragma once

#include <sys/types.h>

#include "base/processes.h"
#include "confine/filter.h"
#include "wire/messages.h"

/* A real path, and the file that lay there when the sandbox was made. */
struct abx_place {
    char *path;
    dev_t device;
    ino_t inode;
};

struct abx_broker {
    struct abx_filter filter;
    struct abx_view view;
    const struct abx_place *writable; /* ends with a NULL path */
    const char *sockets;              /* the folder beneath which every socket is the guest's own */
};

/* Answers one call. `refused` is a set of system call numbers. */
void abx_broker_serve(const struct abx_broker *broker, int listener, struct abx_calls *refused);

/* Before a rename that may be of a folder in a cow mount. It fails, with errno set, only if that
 * must. */
int abx_make_movable(const char *path, const char *target);
