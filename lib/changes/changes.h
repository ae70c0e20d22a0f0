/* A file of changes as the host holds it. A guest chose every path, mode, link and byte in it. */
#pragma once

#include <agentbox.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "changes/journal.h"
#include "wire/changes.h"

struct abx_change {
    sandbox_change public;
    struct abx_change *parent; /* if the folder above it has a change too */
    const char *mount;         /* the real path of its mount on the host */
    const char *within;        /* its path in that */
    uint64_t offset;           /* of its content */
    struct abx_change_record record;
    bool barred; /* by a hazard that nothing lifts */

    /* As of the last update of the states: */
    uint32_t verdict;     /* its state if there were no hazard */
    bool chosen, refused; /* the second: it was asked for, and is a conflict */
    struct {
        uint64_t inode, length;
        int64_t mtime;
        mode_t mode; /* 0 if the host has no such file */
    } seen;
};

struct abx_changes {
    sandbox_changes public;
    int file;
    int folder; /* or -1 for a live sandbox's */
    int64_t since;
    struct abx_journal *journal;
    struct abx_buffer list, mounts; /* of pointers to what is to be freed */
    char root[PATH_MAX];
};

static inline struct abx_change *abx_change_at(const struct abx_changes *changes, size_t index)
{
    return (struct abx_change *)changes->public.list[index];
}

/* load.c. The first takes the descriptor, and `journal` may be NULL. The others are -1 with errno
 * set. */
int abx_load_changes(int file, struct abx_journal *journal, sandbox_changes **changes,
                     sandbox_error *err);
int abx_read_content(const struct abx_changes *changes, const struct abx_change *change,
                     uint64_t at, void *data, size_t length);
int abx_read_target(const struct abx_changes *changes, const struct abx_change *change,
                    char target[PATH_MAX]);

/* The index of the first change whose path is `path`, lies beneath it or comes after it. */
size_t abx_find_change(const struct abx_changes *changes, const char *path);

/* hazards.c: these set `hazard` and `barred`. The first is for a change whose path is still
 * absolute, with a link's `target`. The second fails if memory runs out. */
void abx_judge_change(struct abx_change *change, const char *target);
bool abx_spread_hazards(const struct abx_changes *changes);
bool abx_is_gits_own(const char *path);

/* states.c: compares each change with the host's file, under the journal's lock. */
int abx_update_states(struct abx_changes *changes, sandbox_error *err);

/* selection.c: updates the states, and sets `chosen` for what is to be written. */
int abx_choose(sandbox_changes *changes, const sandbox_selection *given,
               sandbox_selection *selection, sandbox_error *err);

/* patch.c */
int abx_make_patch(sandbox_changes *changes, const sandbox_selection *selection,
                   struct abx_buffer *patch, sandbox_error *err);
