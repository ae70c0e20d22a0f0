/* Telling for each change whether the host has it, still has what it was made to, or neither. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "changes/walker.h"

enum {
    CHUNK = 16 << 10
};

/* A file that its owner can't read is known by the time that an apply gave it. */
static bool has_bytes(const struct abx_changes *changes, const struct abx_change *change,
                      const struct abx_walker *walker)
{
    char ours[CHUNK];
    char theirs[CHUNK];
    ABX_AUTO_FD file = abx_open_hosts_file(walker);
    if (file < 0)
        return errno == EACCES && change->seen.mtime == change->record.mtime;
    for (uint64_t at = 0; at < change->public.size; at += CHUNK) {
        size_t length = ABX_MIN(change->public.size - at, CHUNK);
        if (abx_read_content(changes, change, at, ours, length) < 0 ||
            read(file, theirs, length) != (ssize_t)length || memcmp(ours, theirs, length) != 0)
            return false;
    }
    return true;
}

static bool has_target(const struct abx_changes *changes, const struct abx_change *change,
                       const struct abx_walker *walker)
{
    char ours[PATH_MAX];
    char theirs[PATH_MAX] = "";
    return abx_read_target(changes, change, ours) == 0 &&
           readlinkat(walker->folder, walker->name, theirs, sizeof theirs - 1) > 0 &&
           strcmp(ours, theirs) == 0;
}

static bool is_applied(const struct abx_changes *changes, const struct abx_change *change,
                       const struct abx_walker *walker)
{
    mode_t mode = change->public.mode;
    if ((change->seen.mode & (S_IFMT | 0777)) != mode || (change->barred && mode))
        return false;
    if (!mode || S_ISDIR(mode))
        return true;
    return change->seen.length == change->public.size &&
           (S_ISREG(mode) ? has_bytes(changes, change, walker)
                          : has_target(changes, change, walker));
}

/* Replacing another name of the same file changes its ctime too. */
static bool is_the_old_file(const struct abx_changes *changes,
                            const struct abx_change_record *record, const struct stat *host)
{
    return record->old_ctime < changes->since &&
           (abx_from_timespec(host->st_ctim) == record->old_ctime ||
            (host->st_nlink < record->old_links && host->st_mode == record->old_mode &&
             (uint64_t)host->st_size == record->old_length &&
             abx_from_timespec(host->st_mtim) == record->old_mtime));
}

/*
 * A folder's times follow its entries, which are judged by themselves. Between a file and a folder
 * of the same name there is a moment with neither, in which an apply may have been killed.
 */
static bool is_untouched(const struct abx_changes *changes, const struct abx_change *change,
                         const struct stat *host)
{
    mode_t new = change->public.mode;
    mode_t old = change->public.old_mode;
    if (!host->st_mode)
        return !old || S_ISDIR(old) != S_ISDIR(new);
    if (S_ISDIR(host->st_mode))
        return S_ISDIR(old) ? !S_ISDIR(new) || host->st_mode == old : S_ISDIR(new);
    return (old && is_the_old_file(changes, &change->record, host)) ||
           abx_journal_has(changes->journal, host);
}

static bool will_have_folder(const struct abx_change *change)
{
    const struct abx_change *above = change->parent;
    return above && above->verdict == SANDBOX_STATE_PENDING &&
           !strchr(change->public.path + strlen(above->public.path) + 1, '/');
}

static int update_state(const struct abx_changes *changes, struct abx_change *change,
                        struct abx_walker *walker)
{
    struct stat host = {0};
    bool reached = abx_walk(walker, change, false) == 0;
    if ((!reached || fstatat(walker->folder, walker->name, &host, AT_SYMLINK_NOFOLLOW) < 0) &&
        errno != ENOENT && errno != ENOTDIR)
        return -1;
    change->seen = (typeof(change->seen)){host.st_ino, (uint64_t)host.st_size,
                                          abx_from_timespec(host.st_mtim), host.st_mode};
    if (is_applied(changes, change, walker))
        change->verdict = SANDBOX_STATE_APPLIED;
    else if ((reached || will_have_folder(change)) && is_untouched(changes, change, &host))
        change->verdict = SANDBOX_STATE_PENDING;
    else
        change->verdict = SANDBOX_STATE_CONFLICT;
    bool held = change->public.hazard[0] && change->verdict != SANDBOX_STATE_APPLIED;
    change->public.state = held ? SANDBOX_STATE_HELD : change->verdict;
    change->chosen = false;
    return 0;
}

int abx_update_states(struct abx_changes *changes, sandbox_error *err)
{
    ABX_AUTO_WALKER(walker);
    for (size_t i = 0; i < changes->public.count; i++) {
        struct abx_change *change = abx_change_at(changes, i);
        ABX_TRY(abx_walk_to_mount(&walker, change, err));
        if (update_state(changes, change, &walker) < 0)
            return abx_fail_file(err, "changes", "look at %.300s on the host", change->public.path);
    }
    return 0;
}
