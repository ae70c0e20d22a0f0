#include "clerk/scribe.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/file.h"
#include "wire/changes.h"

static int write_at(int file, uint64_t offset, const void *data, size_t length)
{
    ABX_TRY(lseek(file, (off_t)offset, SEEK_SET) < 0 ? -1 : 0);
    return abx_write_all(file, data, length);
}

/* Its content is in place already. */
static int write_record(struct abx_scribe *scribe, struct abx_change_record record,
                        const char *path)
{
    record.path_length = (uint32_t)strlen(path);
    ABX_TRY(write_at(scribe->file, scribe->end, &record, sizeof record));
    ABX_TRY(abx_write_all(scribe->file, path, record.path_length));
    scribe->end += sizeof record + record.path_length +
                   (record.kind == ABX_RECORD_OVERSIZED ? 0 : record.length);
    return 0;
}

int abx_write_root(struct abx_scribe *scribe)
{
    return write_record(scribe, (struct abx_change_record){ABX_RECORD_ROOT},
                        scribe->policy->text + scribe->mount->cow);
}

int abx_write_header(const struct abx_scribe *scribe)
{
    const struct abx_changes_header header = {ABX_CHANGES_MAGIC, scribe->since, scribe->count};
    ABX_TRY(ftruncate(scribe->file, (off_t)scribe->end)); /* of a file that went as it was copied */
    return write_at(scribe->file, 0, &header, sizeof header);
}

int abx_open_side(const struct abx_side *side)
{
    struct stat status;
    ABX_AUTO_FD file =
        openat(side->folder, side->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    errno = ENOENT;
    return S_ISREG(status.st_mode) ? abx_take_fd(&file) : -1;
}

/* These leave in `*length` how much there was, since a live guest may be cutting it short. */
static int copy_file(const struct abx_scribe *scribe, const struct abx_side *side, uint64_t offset,
                     uint64_t *length)
{
    ABX_AUTO_FD file = abx_open_side(side);
    uint64_t left = *length;
    if (file < 0 || lseek(scribe->file, (off_t)offset, SEEK_SET) < 0)
        return -1;
    for (ssize_t sent = 1; left > 0 && sent > 0; left -= (uint64_t)sent)
        ABX_TRY(sent = sendfile(scribe->file, file, NULL, ABX_MIN(left, 1U << 30)));
    *length -= left;
    return 0;
}

static int copy_target(const struct abx_scribe *scribe, const struct abx_side *side,
                       uint64_t offset, uint64_t *length)
{
    char target[PATH_MAX];
    ssize_t found = readlinkat(side->folder, side->name, target, sizeof target - 1);
    if (found < 0 && errno == EINVAL) /* a live guest has put something else in the link's place */
        errno = ENOENT;
    ABX_TRY(found);
    *length = (uint64_t)found;
    return write_at(scribe->file, offset, target, (size_t)found);
}

static bool afford(struct abx_scribe *scribe, const struct stat *file)
{
    uint64_t size = (uint64_t)file->st_size;
    bool inflated = file->st_nlink > 1 || size > (uint64_t)file->st_blocks * 512;
    uint64_t *allowance = inflated ? &scribe->inflated_bytes : &scribe->plain_bytes;
    if (size > *allowance)
        return false;
    *allowance -= size;
    return true;
}

/* One large file mustn't cost all the others. */
static int drop_if_no_room(struct abx_scribe *scribe, struct abx_change_record *record)
{
    if (errno != ENOSPC && errno != EDQUOT && errno != EFBIG)
        return -1;
    record->kind = ABX_RECORD_OVERSIZED;
    scribe->dropped++;
    return ftruncate(scribe->file, (off_t)scribe->end);
}

int abx_write_change(struct abx_scribe *scribe, const struct abx_side *new,
                     const struct abx_side *old, uint32_t kind)
{
    mode_t mode = new->status.st_mode;
    uint64_t offset = scribe->end + sizeof(struct abx_change_record) + strlen(scribe->path);
    bool oversized =
        kind == ABX_RECORD_OVERSIZED || (S_ISREG(mode) && !afford(scribe, &new->status));
    struct abx_change_record record = {
        .kind = oversized ? ABX_RECORD_OVERSIZED : kind,
        .mode = mode,
        .old_mode = old->status.st_mode,
        .length = S_ISREG(mode) ? (uint64_t) new->status.st_size : 0,
        .mtime = abx_from_timespec(new->status.st_mtim),
        .old_length = (uint64_t)old->status.st_size,
        .old_links = old->status.st_nlink,
        .old_mtime = abx_from_timespec(old->status.st_mtim),
        .old_ctime = abx_from_timespec(old->status.st_ctim),
    };
    if (S_ISREG(mode) && !oversized && copy_file(scribe, new, offset, &record.length) < 0)
        ABX_TRY(drop_if_no_room(scribe, &record));
    if (S_ISLNK(mode) && !oversized)
        ABX_TRY(copy_target(scribe, new, offset, &record.length));
    scribe->count++;
    return write_record(scribe, record, scribe->path);
}
