/*
 * The folder that layers are flattened into. The kernel is never given more than one name at a
 * time, and never follows a link. Failure is -1 with errno set.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define ABX_AUTO_SPOT ABX_CLEANUP(abx_leave_spot) struct abx_spot

enum {
    ABX_DEEPEST = 128
};

struct abx_flat_tree {
    int root;
    uint64_t max_size, max_files;
    uint64_t size, files; /* all that was ever made, since removal gives no time back */
    uint64_t length;      /* of the files that are there now */
    bool layered;         /* there is a layer beneath the current one */
    void *fresh;          /* the keys of what the current layer has made, or made something in */
    void *skipped;        /* the keys of special files */
};

/* A name in an open folder, whose mtime is put back when the spot is left. */
struct abx_spot {
    int folder;
    struct timespec mtime;
    uint64_t folder_key, key;        /* hashes of their paths, with links resolved */
    char name[NAME_MAX + 1];         /* empty for the root */
    bool past_link, past_fresh_link; /* on the way to it */
};

/* Follows links on the way to the last name, which must be neither "." nor "..", as a process would
 * whose root this is. With `make`, missing folders are made, and those on the way count as fresh.
 */
int abx_find_spot(struct abx_flat_tree *tree, const char *path, bool make, struct abx_spot *spot);
void abx_leave_spot(struct abx_spot *spot);

/* One name, and no link. */
int abx_open_folder(int parent, const char *name);

/* Fails with EDQUOT past either limit. */
int abx_charge(struct abx_flat_tree *tree, uint64_t files, uint64_t size);

int abx_add_key(void **set, uint64_t key);
bool abx_has_key(void *const *set, uint64_t key);

/* Remove whatever is at a spot; what lower layers put there; and what they put in its folder. */
int abx_clear(struct abx_flat_tree *tree, const struct abx_spot *spot);
int abx_hide(struct abx_flat_tree *tree, const struct abx_spot *spot);
int abx_hide_siblings(struct abx_flat_tree *tree, const struct abx_spot *spot);

/* From now on, all that is there belongs to lower layers. */
void abx_end_layer(struct abx_flat_tree *tree);
