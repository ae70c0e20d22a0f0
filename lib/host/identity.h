/* Everything about the calling thread that decides what it may do. */
#pragma once

#include <stdint.h>

/* It has no padding, so that two can be compared as bytes. */
struct abx_identity {
    uint32_t pid, uid[3], gid[3];
    uint32_t no_new_privs, seccomp;
    uint32_t group_count;
    uint64_t group_digest;
    uint64_t capabilities;
    uint64_t places[4][2]; /* device and inode of its root and three of its namespaces */
};

void abx_identify(struct abx_identity *identity);
