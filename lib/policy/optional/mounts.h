/* One mount as the caller wrote it, checked and put in a single form. */
#pragma once

#include <agentbox.h>
#include <limits.h>
#include <stdbool.h>

struct abx_mount {
    char host[PATH_MAX];  /* as given */
    char guest[PATH_MAX]; /* absolute, with no ".", ".." or doubled slash */
    uint64_t mode;        /* enum sandbox_mount_mode */
    bool exact;           /* `host` has no link in it, and one that appears there is refused */
};

/* It doesn't look at the host's files. */
int abx_read_mount(struct abx_mount *mount, const sandbox_mount *given, sandbox_error *err);

/* Likewise for an entry of `volumes`, which leaves the volume's name in `host`. */
int abx_read_volume(struct abx_mount *mount, const char *spec, sandbox_error *err);
