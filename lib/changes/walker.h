/* Reaching a change's place on the host, a name at a time and through no link. */
#pragma once

#include "changes/changes.h"

#define ABX_AUTO_WALKER(name)                                                                      \
    ABX_CLEANUP(abx_walker_close) struct abx_walker name = {.top = -1, .folder = -1}

struct abx_walker {
    const char *mount; /* that `top` is */
    int top;
    struct stat owner; /* of the top */
    int folder;        /* the last that was reached, which the next change often lies in too */
    char path[PATH_MAX];
    const char *name; /* of the change, in that folder */
};

/* Fails if the mount's own folder is gone. */
int abx_walk_to_mount(struct abx_walker *walker, const struct abx_change *change,
                      sandbox_error *err);

/* After that. Both are -1 with errno set, which is ENOENT or ENOTDIR if a folder on the way is
 * none. */
int abx_walk(struct abx_walker *walker, const struct abx_change *change, bool make);
int abx_make_owned(const struct abx_walker *walker, int folder, const char *name);

/* Opens the host's file there for reading, if it is a regular one. */
int abx_open_hosts_file(const struct abx_walker *walker);

void abx_walker_close(struct abx_walker *walker);
