#include "clerk/compare.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "wire/changes.h"

/* A folder beyond either isn't entered. */
enum {
    DEEPEST = 128,
    LONGEST_FOLDER = 3000
};

struct level {
    int upper, lower; /* or -1, where that layer has no such folder */
    bool opaque;      /* what only the lower one has is gone */
    int depth;
    bool stirred;  /* the host has added or removed a name in it meanwhile */
    int64_t moved; /* the ctime of a folder above that the host may have moved there, or 0 */
};

static int compare_folders(struct abx_scribe *scribe, struct level level);

/* So a live guest has replaced or removed the entry since it was seen. */
static bool has_moved(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENXIO;
}

static int look(struct abx_side *side)
{
    if (side->folder < 0 ||
        fstatat(side->folder, side->name, &side->status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == ENOENT ? 0 : -1;
}

static bool has_same_bytes(const struct abx_side *new, const struct abx_side *old)
{
    static char chunks[2][1 << 16];
    ABX_AUTO_FD first = abx_open_side(new);
    ABX_AUTO_FD second = abx_open_side(old);
    for (;;) {
        ssize_t length = read(first, chunks[0], sizeof chunks[0]);
        if (length < 0 || read(second, chunks[1], sizeof chunks[1]) != length ||
            memcmp(chunks[0], chunks[1], (size_t)length) != 0)
            return false;
        if (length == 0)
            return true;
    }
}

static bool has_same_target(const struct abx_side *new, const struct abx_side *old)
{
    char targets[2][PATH_MAX];
    ssize_t length = readlinkat(new->folder, new->name, targets[0], PATH_MAX);
    return length >= 0 && readlinkat(old->folder, old->name, targets[1], PATH_MAX) == length &&
           memcmp(targets[0], targets[1], (size_t)length) == 0;
}

static bool has_same_content(const struct abx_side *new, const struct abx_side *old)
{
    mode_t type = new->status.st_mode &S_IFMT;
    if (type != (old->status.st_mode & S_IFMT))
        return false;
    if (type != S_IFREG && type != S_IFLNK)
        return true;
    return new->status.st_size == old->status.st_size &&
           (type == S_IFREG ? has_same_bytes(new, old) : has_same_target(new, old));
}

/* So init made it. */
static bool is_place_of_mount(const struct abx_scribe *scribe)
{
    const struct abx_policy *policy = scribe->policy;
    size_t top = strlen(policy->text + scribe->mount->guest);
    for (const struct abx_mount_rule *rule = scribe->mount + 1;
         rule < policy->mounts + policy->mount_count; rule++) {
        const char *guest = policy->text + rule->guest;
        if (strncmp(guest, policy->text + scribe->mount->guest, top) == 0 && guest[top] == '/' &&
            strcmp(guest + top + 1, scribe->path) == 0)
            return true;
    }
    return false;
}

static int open_folder(const struct abx_side *side, int *folder)
{
    if (!S_ISDIR(side->status.st_mode))
        return 0;
    return *folder =
               openat(side->folder, side->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int descend(struct abx_scribe *scribe, const struct level *above, const struct abx_side *new,
                   const struct abx_side *old)
{
    ABX_AUTO_FD upper = -1;
    ABX_AUTO_FD lower = -1;
    ABX_TRY(open_folder(new, &upper));
    ABX_TRY(open_folder(old, &lower));
    /* A rename changes a folder's ctime, and neither its mtime nor the times of what is in it. */
    int64_t ctime = abx_from_timespec(old->status.st_ctim);
    int64_t mtime = abx_from_timespec(old->status.st_mtim);
    bool moved = above->stirred && ctime >= scribe->since && ctime != mtime;
    return compare_folders(scribe, (struct level){upper, lower, above->opaque || upper < 0,
                                                  above->depth + 1, mtime >= scribe->since,
                                                  moved ? ctime : above->moved});
}

// NOLINTNEXTLINE(misc-no-recursion)
static int compare_sides(struct abx_scribe *scribe, const struct level *level, struct abx_side *new,
                         struct abx_side *old)
{
    const mode_t kept = S_IFMT | 0777;
    if (S_ISCHR(new->status.st_mode) && new->status.st_rdev == 0) /* a whiteout */
        new->status = (struct stat){0};
    bool has_folder = S_ISDIR(new->status.st_mode) || S_ISDIR(old->status.st_mode);
    bool too_deep =
        has_folder && (level->depth == DEEPEST || strlen(scribe->path) > LONGEST_FOLDER);
    bool same = has_same_content(new, old);
    if (!old->status.st_mode && is_place_of_mount(scribe))
        return 0;
    if (too_deep || !same || (new->status.st_mode &kept) != (old->status.st_mode & kept))
        ABX_TRY(abx_write_change(scribe, new, old,
                                 too_deep ? ABX_RECORD_OVERSIZED
                                 : same   ? ABX_RECORD_MODE
                                          : ABX_RECORD_CONTENT));
    return has_folder && !too_deep ? descend(scribe, level, new, old) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int compare_entry(struct abx_scribe *scribe, const struct level *level, const char *name,
                         bool of_lower)
{
    struct abx_side new = {level->upper, name};
    struct abx_side old = {level->lower, name};
    size_t length = strlen(scribe->path);
    (void)snprintf(scribe->path + length, sizeof scribe->path - length, "%s%s", length ? "/" : "",
                   name);
    ABX_TRY(look(&new));
    ABX_TRY(look(&old));
    if (level->moved && old.status.st_mode)
        old.status.st_ctim = abx_to_timespec(level->moved);
    bool is_turn = of_lower == (new.status.st_mode == 0);
    if (is_turn && compare_sides(scribe, level, &new, &old) < 0 && !has_moved())
        return -1;
    scribe->path[length] = '\0';
    return 0;
}

/* A guest that keeps moving a folder ahead of the clerk could otherwise lead it on for ever. */
static int count_visit(struct abx_scribe *scribe)
{
    errno = EAGAIN;
    return scribe->visits-- > 0 ? 0 : -1;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int compare_folders(struct abx_scribe *scribe, struct level level)
{
    char mark = 0;
    ABX_AUTO_DIR *upper = level.upper < 0 ? NULL : abx_open_dir_at(level.upper, ".", 0);
    if (upper && level.lower >= 0 && fgetxattr(dirfd(upper), "user.overlay.opaque", &mark, 1) < 0 &&
        errno != ENODATA)
        return -1;
    level.opaque |= mark == 'y';
    for (struct dirent *entry; upper && (entry = abx_next_entry(upper));) {
        ABX_TRY(count_visit(scribe));
        ABX_TRY(compare_entry(scribe, &level, entry->d_name, false));
    }
    if (level.upper >= 0 && errno != 0)
        return -1;
    if (!level.opaque || level.lower < 0)
        return 0;
    ABX_AUTO_DIR *lower = abx_open_dir_at(level.lower, ".", 0);
    for (struct dirent *entry; lower && (entry = abx_next_entry(lower));)
        ABX_TRY(compare_entry(scribe, &level, entry->d_name, true));
    return errno == 0 ? 0 : -1;
}

int abx_compare_layers(struct abx_scribe *scribe, int upper, int lower)
{
    struct stat top;
    ABX_TRY(fstat(lower, &top));
    return compare_folders(
        scribe,
        (struct level){upper, lower, .stirred = abx_from_timespec(top.st_mtim) >= scribe->since});
}
