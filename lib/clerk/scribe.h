/* Writing the file of wire/changes.h. Failure is -1 with errno set. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "wire/messages.h"

struct abx_scribe {
    const struct abx_policy *policy;
    const struct abx_mount_rule *mount;
    int file;
    uint64_t end, count;
    /* What may still be written, or looked at. A file with holes or hard links is inflated. */
    uint64_t plain_bytes, inflated_bytes, visits;
    int64_t since;
    uint64_t dropped;    /* for want of room */
    char path[PATH_MAX]; /* of the entry at hand, within the mount */
};

/* One name in one layer. Where there is no such file, `status` is zeroed. */
struct abx_side {
    int folder;
    const char *name;
    struct stat status;
};

int abx_write_root(struct abx_scribe *scribe);
int abx_write_change(struct abx_scribe *scribe, const struct abx_side *new,
                     const struct abx_side *old, uint32_t kind);
int abx_write_header(const struct abx_scribe *scribe);

/* Opens a side that is a regular file, and nothing that the guest has put there since. */
int abx_open_side(const struct abx_side *side);
