/*
 * Writing changes to the host. Each file is made under a passing name and then renamed, so a kill
 * leaves it old or new, and no other name of the old file is written through. Failure is -1 with
 * errno set, where ESTALE is a conflict.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "changes/walker.h"

enum {
    CHUNK = 256 << 10
};

struct applier {
    struct abx_changes *changes;
    struct abx_walker *walker;
    bool force;
    char *chunk;
    char draft[32]; /* the same each time, so that the next apply clears up after a kill */
};

/* Not by ctime, which replacing another name of the same file has changed. */
static int check_as_seen(const struct applier *applier, const struct abx_change *change)
{
    struct stat now = {0};
    if (fstatat(applier->walker->folder, applier->walker->name, &now, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != ENOENT)
        return -1;
    errno = ESTALE;
    return now.st_mode == change->seen.mode && now.st_ino == change->seen.inode &&
                   (S_ISDIR(now.st_mode) || ((uint64_t)now.st_size == change->seen.length &&
                                             abx_from_timespec(now.st_mtim) == change->seen.mtime))
               ? 0
               : -1;
}

/* What has come into a folder since the capture stays, and so does the folder. */
static int remove_old(const struct applier *applier, const struct abx_change *change)
{
    ABX_TRY(check_as_seen(applier, change));
    if (unlinkat(applier->walker->folder, applier->walker->name,
                 S_ISDIR(change->seen.mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    errno = errno == ENOTEMPTY || errno == EEXIST ? ESTALE : errno;
    return -1;
}

static int put_folder(const struct applier *applier, const struct abx_change *change)
{
    const struct abx_walker *walker = applier->walker;
    struct stat status;
    if (change->seen.mode && !S_ISDIR(change->seen.mode))
        ABX_TRY(remove_old(applier, change));
    if (mkdirat(walker->folder, walker->name, 0700) == 0)
        ABX_TRY(abx_make_owned(walker, walker->folder, walker->name));
    else if (errno != EEXIST)
        return -1;
    ABX_AUTO_FD folder =
        openat(walker->folder, walker->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0)
        return -1;
    return chmod(abx_link_to(folder).text, (status.st_mode & 07000) | (change->public.mode & 0777));
}

static int draft_file(const struct applier *applier, const struct abx_change *change)
{
    const uint64_t total = change->public.size;
    ABX_TRY(abx_check_file_size(total));
    ABX_AUTO_FD file = openat(applier->walker->folder, applier->draft,
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ABX_TRY(file);
    for (uint64_t at = 0; at < total; at += CHUNK) {
        ABX_TRY(abx_read_content(applier->changes, change, at, applier->chunk,
                                 ABX_MIN(total - at, CHUNK)));
        ABX_TRY(abx_write_all(file, applier->chunk, ABX_MIN(total - at, CHUNK)));
    }
    ABX_TRY(fchmod(file, change->public.mode & 0777));
    ABX_TRY(futimens(
        file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, abx_to_timespec(change->record.mtime)}));
    return close(abx_take_fd(&file));
}

static int draft_link(const struct applier *applier, const struct abx_change *change)
{
    ABX_TRY(abx_read_target(applier->changes, change, applier->chunk));
    return symlinkat(applier->chunk, applier->walker->folder, applier->draft);
}

static int replace_file(const struct applier *applier, const struct abx_change *change)
{
    const struct abx_walker *walker = applier->walker;
    ABX_TRY(S_ISLNK(change->public.mode) ? draft_link(applier, change)
                                         : draft_file(applier, change));
    ABX_TRY(abx_make_owned(walker, walker->folder, applier->draft));
    ABX_TRY(S_ISDIR(change->seen.mode) ? remove_old(applier, change)
                                       : check_as_seen(applier, change));
    return renameat(walker->folder, applier->draft, walker->folder, walker->name);
}

/* Which keeps its attributes. It can't be done to a file that has other names. */
static bool change_mode_in_place(const struct abx_walker *walker, const struct abx_change *change)
{
    struct stat status;
    if (change->public.kind != SANDBOX_CHANGE_MODE || change->verdict != SANDBOX_STATE_PENDING)
        return false;
    ABX_AUTO_FD file = abx_open_hosts_file(walker);
    return file >= 0 && fstat(file, &status) == 0 && status.st_nlink == 1 &&
           status.st_ino == change->seen.inode &&
           abx_from_timespec(status.st_ctim) == change->record.old_ctime &&
           fchmod(file, change->public.mode & 0777) == 0;
}

static int put_file(const struct applier *applier, const struct abx_change *change)
{
    const struct abx_walker *walker = applier->walker;
    struct stat made;
    if (!change_mode_in_place(walker, change))
        ABX_TRY(replace_file(applier, change));
    if (fstatat(walker->folder, walker->name, &made, AT_SYMLINK_NOFOLLOW) == 0)
        abx_journal_note(applier->changes->journal, &made);
    return 0;
}

/* A folder that is read-only by its mode is opened for the moment, as the guest had to. */
static int write_change(const struct applier *applier, const struct abx_change *change)
{
    struct stat above;
    mode_t mode = change->public.mode;
    ABX_TRY(abx_walk(applier->walker, change, applier->force));
    int folder = applier->walker->folder;
    ABX_TRY(fstat(folder, &above));
    bool opened = !(above.st_mode & S_IWUSR) &&
                  chmod(abx_link_to(folder).text, (above.st_mode & 07777) | S_IWUSR) == 0;
    unlinkat(folder, applier->draft, 0);
    int status = !mode           ? remove_old(applier, change)
                 : S_ISDIR(mode) ? put_folder(applier, change)
                                 : put_file(applier, change);
    int errnum = errno;
    if (status < 0)
        unlinkat(folder, applier->draft, 0);
    if (opened)
        chmod(abx_link_to(folder).text, above.st_mode & 07777);
    errno = errnum;
    return status;
}

static int apply_one(struct applier *applier, struct abx_change *change, sandbox_error *err)
{
    ABX_TRY(abx_walk_to_mount(applier->walker, change, err));
    bool written = write_change(applier, change) == 0;
    if (!written && errno != ESTALE && errno != ENOENT && errno != ENOTDIR)
        return abx_fail_file(err, "apply", "apply %.300s", change->public.path);
    if (written)
        change->public.state = SANDBOX_STATE_APPLIED;
    change->refused = !written;
    return 0;
}

/* What is in a folder is removed before it, and made after it. */
static int apply_chosen(struct applier *applier, sandbox_error *err)
{
    const struct abx_changes *changes = applier->changes;
    for (size_t i = changes->public.count; i-- > 0;)
        if (abx_change_at(changes, i)->chosen && !abx_change_at(changes, i)->public.mode)
            ABX_TRY(apply_one(applier, abx_change_at(changes, i), err));
    for (size_t i = 0; i < changes->public.count; i++)
        if (abx_change_at(changes, i)->chosen && abx_change_at(changes, i)->public.mode)
            ABX_TRY(apply_one(applier, abx_change_at(changes, i), err));
    return 0;
}

static int report_conflicts(const struct abx_changes *changes, bool forced, sandbox_error *err)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < changes->public.count; i++) {
        struct abx_change *change = abx_change_at(changes, i);
        if (!change->refused)
            continue;
        change->public.state = SANDBOX_STATE_CONFLICT;
        first = count++ == 0 ? change->public.path : first;
    }
    if (count == 0)
        return 0;
    return abx_fail(err, SANDBOX_ERR_FILE, ESTALE, "apply",
                    "%zu of the changes weren't applied, since the host's own files have changed "
                    "meanwhile, such as %.200s; the rest were%s",
                    count, first, forced ? "" : ". To overwrite them, use force");
}

static bool is_done(const struct abx_changes *changes)
{
    for (size_t i = 0; i < changes->public.count; i++)
        if (changes->public.list[i]->state != SANDBOX_STATE_APPLIED &&
            changes->public.list[i]->state != SANDBOX_STATE_HELD)
            return false;
    return true;
}

/* So that the next sandbox may take the folder. One may have already, and then the mark would be
 * for its changes. */
static void mark_if_done(const struct abx_changes *changes)
{
    struct stat status;
    if (changes->folder < 0 || !is_done(changes) || fstat(changes->file, &status) < 0 ||
        status.st_nlink == 0)
        return;
    abx_close(&(int){
        openat(changes->folder, ABX_CHANGES_MARK, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});
}

static int apply_locked(struct abx_changes *changes, const sandbox_selection *given,
                        sandbox_error *err)
{
    sandbox_selection selection;
    ABX_AUTO_WALKER(walker);
    ABX_AUTO_FREE char *chunk = malloc(CHUNK);
    ABX_TRY(chunk ? abx_choose(&changes->public, given, &selection, err) : abx_no_memory(err));
    struct applier applier = {changes, &walker, selection.force, chunk};
    (void)snprintf(applier.draft, sizeof applier.draft, ".agentbox-%llx",
                   (unsigned long long)changes->since);
    ABX_TRY(apply_chosen(&applier, err));
    ABX_TRY(report_conflicts(changes, applier.force, err));
    mark_if_done(changes);
    return 0;
}

int sandbox_changes_apply(sandbox_changes *changes, const sandbox_selection *selection,
                          sandbox_error *err)
{
    struct abx_changes *owned = (struct abx_changes *)changes;
    if (!owned)
        return abx_refuse(err, "apply", "the changes are NULL");
    ABX_LOCK_JOURNAL(owned->journal);
    while (flock(owned->file, LOCK_EX) < 0 && errno == EINTR) /* two at once would share a draft */
        continue;
    int status = apply_locked(owned, selection, err);
    flock(owned->file, LOCK_UN);
    return status;
}
