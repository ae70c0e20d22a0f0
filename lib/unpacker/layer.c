#include "unpacker/layer.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "unpacker/failure.h"
#include "unpacker/tar.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

struct member {
    struct abx_flat_tree *tree;
    struct abx_tar *tar;
    struct archive_entry *entry;
    const char *name; /* as the tar has it */
    mode_t mode;
    struct timespec times[2];
};

static int reject(const struct member *member, const char *why, sandbox_error *err)
{
    return abx_reject(err, "%s: '%.200s' %s", member->tar->title, member->name, why);
}

/* For a step that set errno. */
static int check(const struct member *member, int status, sandbox_error *err)
{
    const struct abx_flat_tree *tree = member->tree;
    const char *title = member->tar->title;
    if (status >= 0)
        return 0;
    if (tree->files > tree->max_files)
        return abx_too_large(err, "%s goes past max_files, %llu; raise that if you trust it", title,
                             (unsigned long long)tree->max_files);
    if (tree->size > tree->max_size)
        return abx_too_large(err, "%s goes past max_size at '%.200s'; raise that if you trust it",
                             title, member->name);
    if (errno == ENAMETOOLONG)
        return reject(member, "is too long, or lies too deep", err);
    if (errno == ELOOP)
        return reject(member, "lies beyond a loop of links", err);
    if (errno == ENOTDIR)
        return reject(member, "lies beneath something that is no folder", err);
    return abx_fail_errno(err, ABX_STEP, "%s: make '%.200s'", title, member->name);
}

/* No honest tool writes "..". An absolute path starts at the image's root. */
static int tidy(const struct member *member, const char *given, char path[PATH_MAX],
                sandbox_error *err)
{
    if (snprintf(path, PATH_MAX, "/%s/", given) >= PATH_MAX)
        return reject(member, "is too long, or lies too deep", err);
    if (strstr(path, "/../"))
        return reject(member, "tries to leave the image by '..'", err);
    abx_normalise_path(path);
    return 0;
}

/* Root's guests are strangers to these files, and later layers must get into every folder. */
static mode_t stored_mode(mode_t mode)
{
    if (S_ISDIR(mode))
        return (mode & 01777) | 0755;
    return (mode & 0777) | 0444 | (mode & S_IXUSR ? 0111 : 0);
}

static int set_attributes(const struct member *member, int fd)
{
    ABX_TRY(fchmod(fd, stored_mode(member->mode)));
    return futimens(fd, member->times);
}

static int make_folder(const struct member *member, const struct abx_spot *spot)
{
    ABX_AUTO_FD folder = abx_open_folder(spot->folder, spot->name);
    if (folder < 0) {
        ABX_TRY(abx_clear(member->tree, spot));
        ABX_TRY(mkdirat(spot->folder, spot->name, 0700));
        ABX_TRY(folder = abx_open_folder(spot->folder, spot->name));
    }
    return set_attributes(member, folder);
}

/* The old file is never written to, as it may have other names. */
static int make_file(const struct member *member, const struct abx_spot *spot, sandbox_error *err)
{
    int64_t size = abx_archive.entry_size(member->entry);
    if (size < 0)
        return reject(member, "has a negative size", err);
    ABX_TRY(check(member, abx_charge(member->tree, 0, (uint64_t)size), err));
    ABX_TRY(check(member, abx_clear(member->tree, spot), err));
    ABX_AUTO_FD file =
        openat(spot->folder, spot->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ABX_TRY(check(member, file, err));
    member->tree->length += (uint64_t)size;
    ABX_TRY(abx_tar_extract(member->tar, file, size, err));
    return check(member, set_attributes(member, file), err);
}

static int make_symlink(const struct member *member, const struct abx_spot *spot,
                        sandbox_error *err)
{
    const char *target = abx_archive.entry_symlink(member->entry);
    if (!target || !target[0])
        return reject(member, "is a link with no target", err);
    ABX_TRY(check(member, abx_clear(member->tree, spot), err));
    ABX_TRY(check(member, symlinkat(target, spot->folder, spot->name), err));
    return check(member, utimensat(spot->folder, spot->name, member->times, AT_SYMLINK_NOFOLLOW),
                 err);
}

/* It still replaces what was there. */
static int skip_special(struct abx_flat_tree *tree, const struct abx_spot *spot)
{
    ABX_TRY(abx_clear(tree, spot));
    return abx_add_key(&tree->skipped, spot->key);
}

static int make_hard_link(const struct member *member, const struct abx_spot *spot,
                          const char *target, sandbox_error *err)
{
    char path[PATH_MAX];
    ABX_AUTO_SPOT old = {-1};
    ABX_TRY(tidy(member, target, path, err));
    int status = abx_find_spot(member->tree, path, false, &old);
    if (status == 0 && old.key != spot->key) {
        ABX_TRY(check(member, abx_clear(member->tree, spot), err));
        status = linkat(old.folder, old.name, spot->folder, spot->name, 0);
    }
    if (status == 0 || (errno != ENOENT && errno != EPERM))
        return check(member, status, err);
    if (old.folder >= 0 && abx_has_key(&member->tree->skipped, old.key))
        return check(member, skip_special(member->tree, spot), err);
    return reject(member, "is a hard link to something that is no file of the image's", err);
}

static int add(const struct member *member, const char *path, sandbox_error *err)
{
    struct abx_flat_tree *tree = member->tree;
    ABX_AUTO_SPOT spot = {-1};
    ABX_TRY(check(member, abx_find_spot(tree, path, true, &spot), err));
    if (tree->layered)
        ABX_TRY(check(member, abx_add_key(&tree->fresh, spot.key), err));
    const char *target = abx_archive.entry_hardlink(member->entry);
    if (target)
        return make_hard_link(member, &spot, target, err);
    switch (member->mode & S_IFMT) {
    case S_IFDIR:
        return check(member, make_folder(member, &spot), err);
    case S_IFREG:
        return make_file(member, &spot, err);
    case S_IFLNK:
        return make_symlink(member, &spot, err);
    default:
        return check(member, skip_special(tree, &spot), err);
    }
}

/* `name` is the last part of `path`. */
static int white_out(const struct member *member, char *path, char *name, sandbox_error *err)
{
    ABX_AUTO_SPOT spot = {-1};
    bool opaque = strcmp(name, OPAQUE) == 0;
    memmove(name, name + strlen(WHITEOUT), strlen(name) - strlen(WHITEOUT) + 1);
    if (!name[0] || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return reject(member, "is a whiteout of no file", err);
    if (!member->tree->layered)
        return 0;
    if (abx_find_spot(member->tree, path, false, &spot) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : check(member, -1, err);
    if (opaque ? spot.past_link
               : spot.past_fresh_link) /* it meant what that link replaces, or is replaced by */
        return 0;
    return check(member, (opaque ? abx_hide_siblings : abx_hide)(member->tree, &spot), err);
}

static int apply_member(const struct member *member, sandbox_error *err)
{
    char path[PATH_MAX];
    ABX_TRY(check(member, abx_charge(member->tree, 1, 0), err));
    ABX_TRY(tidy(member, member->name, path, err));
    if (!path[0] && !S_ISDIR(member->mode))
        return reject(member, "would replace the root", err);
    if (!path[0])
        return check(member, set_attributes(member, member->tree->root), err);
    char *marker = strstr(path, "/" WHITEOUT);
    if (!marker)
        return add(member, path, err);
    /* What lies beneath such a name is the bookkeeping of AUFS. */
    return strchr(marker + 1, '/') ? 0 : white_out(member, path, marker + 1, err);
}

static struct member describe(struct abx_flat_tree *tree, struct abx_tar *tar,
                              struct archive_entry *entry)
{
    struct timespec time = {abx_archive.entry_mtime(entry), abx_archive.entry_mtime_nsec(entry)};
    const char *name = abx_archive.entry_pathname(entry) ?: "";
    return (struct member){tree, tar, entry, name, abx_archive.entry_mode(entry), {time, time}};
}

int abx_apply_layer(struct abx_flat_tree *tree, int file, const char *title, struct abx_sum *sum,
                    sandbox_error *err)
{
    ABX_AUTO_TAR tar = {title, tree->max_size - tree->size};
    struct archive_entry *entry = NULL;
    int more = 0;
    ABX_TRY(abx_tar_open(&tar, file, err));
    while ((more = abx_tar_next(&tar, &entry, err)) > 0) {
        struct member member = describe(tree, &tar, entry);
        ABX_TRY(apply_member(&member, err));
    }
    ABX_TRY(more);
    abx_end_layer(tree);
    return abx_tar_finish(&tar, sum, err);
}
