/* Landlock's rulesets, at the best ABI that the kernel has. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>

/* Signals, and truncation since ABI 3, can't be kept inside before this: Linux 6.12. */
#define ABX_SCOPED_ABI 6

/* From this on, it can keep a guest from the sockets in a mounted folder. */
#define ABX_SOCKETS_ABI 9

enum abx_access {
    ABX_READ,
    ABX_DEVICE,
    ABX_WRITE,
    /*
     * More than ABX_WRITE, so that Landlock lets nothing be linked or moved here from such a place.
     * Whatever socket lies here was therefore made here.
     */
    ABX_PRIVATE,
};

struct abx_ruleset {
    int fd;
    uint64_t handled;
};

enum abx_wall {
    ABX_WALL_FILES = 1 << 0,
    ABX_WALL_READING = 1 << 1, /* of files alone */
    ABX_WALL_SIGNALS = 1 << 2, /* and abstract sockets */
};

/* 0 if the kernel has no Landlock. */
int abx_landlock_abi(void);

/* `walls` is a set of enum abx_wall. */
int abx_ruleset_make(struct abx_ruleset *ruleset, int abi, unsigned walls);
int abx_ruleset_allow(const struct abx_ruleset *ruleset, int place, enum abx_access access);

/* For a path that may be missing, or out of the guest's reach anyway. A link gets nothing. */
int abx_ruleset_allow_path(const struct abx_ruleset *ruleset, const char *path,
                           enum abx_access access);

/* These need no_new_privs. After the second, only this process's descendants can be signalled. */
int abx_ruleset_enforce(int fd);
int abx_keep_signals_inside(int abi);
