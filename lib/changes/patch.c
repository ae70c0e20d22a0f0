/* Changes in git's form of a unified diff. Failure is -1 with errno set. */
#define SHA1Init abx_SHA1Init
#define SHA1Update abx_SHA1Update
#define SHA1Final abx_SHA1Final

#include <sha1.h>
#include <string.h>

#include "base/error.h"
#include "changes/formats.h"
#include "changes/walker.h"

enum {
    LONGEST_TEXT = 16 << 20,
    LONGEST_PATCH = 1 << 30,
    ID_DIGITS = 2 * SHA1_DIGEST_LENGTH,
};

/* One side of a file. With no mode, it has none. */
struct version {
    unsigned mode; /* as git knows them */
    struct abx_buffer bytes;
};

static void free_version(struct version *version)
{
    abx_buffer_free(&version->bytes);
}

static unsigned git_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : !S_ISREG(mode) ? 0 : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static int make_room(struct version *version, mode_t mode, uint64_t length)
{
    version->mode = git_mode(mode);
    errno = length > LONGEST_PATCH ? EFBIG : ENOMEM;
    if (version->mode &&
        (length > LONGEST_PATCH || !abx_buffer_reserve(&version->bytes, length + 1)))
        return -1;
    version->bytes.length = version->mode ? length : 0;
    return 0;
}

static int read_old(struct version *old, const struct abx_change *change, struct abx_walker *walker)
{
    struct abx_buffer *bytes = &old->bytes;
    ABX_TRY(make_room(old, change->seen.mode, change->seen.length));
    if (!old->mode)
        return 0;
    ABX_TRY(abx_walk(walker, change, false));
    ABX_AUTO_FD file = old->mode == S_IFLNK ? -1 : abx_open_hosts_file(walker);
    ssize_t length = old->mode == S_IFLNK
                         ? readlinkat(walker->folder, walker->name, bytes->data, bytes->length + 1)
                     : file < 0 ? -1
                                : read(file, bytes->data, bytes->length + 1);
    errno = length < 0 ? errno : ESTALE;
    return (size_t)length == bytes->length ? 0 : -1;
}

static void name_blob(const struct version *version, char id[ID_DIGITS + 1])
{
    char head[32];
    uint8_t digest[SHA1_DIGEST_LENGTH] = {0};
    SHA1_CTX context;
    if (version->mode) {
        SHA1Init(&context);
        SHA1Update(&context, (const uint8_t *)head,
                   (size_t)snprintf(head, sizeof head, "blob %zu", version->bytes.length) + 1);
        SHA1Update(&context, (const uint8_t *)version->bytes.data, version->bytes.length);
        SHA1Final(digest, &context);
    }
    for (size_t i = 0; i < sizeof digest; i++)
        (void)snprintf(id + 2 * i, 3, "%02x", digest[i]);
}

/* Quoted as in C unless it is plain, so that no name can pass for a line of the patch. */
static bool add_path(struct abx_buffer *patch, const char *before, char side, const char *path)
{
    bool quoted = false;
    for (const char *at = path; *at; at++)
        quoted |=
            (unsigned char)*at <= ' ' || (unsigned char)*at > '~' || *at == '"' || *at == '\\';
    bool added = abx_add_line(patch, "%s%s%c/", before, quoted ? "\"" : "", side);
    for (const unsigned char *at = (const unsigned char *)path; added && *at; at++)
        added = *at < ' ' || *at > '~'
                    ? abx_add_line(patch, "\\%03o", *at)
                    : abx_add_line(patch, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    return added && (!quoted || abx_add_line(patch, "\""));
}

static bool add_modes(struct abx_buffer *patch, const struct version *old,
                      const struct version *new)
{
    if (!old->mode || !new->mode)
        return abx_add_line(patch, "\n%s file mode %06o\n", old->mode ? "deleted" : "new",
                            old->mode | new->mode);
    return old->mode == new->mode
               ? abx_add_line(patch, "\n")
               : abx_add_line(patch, "\nold mode %06o\nnew mode %06o\n", old->mode, new->mode);
}

static bool is_binary(const struct abx_buffer *bytes)
{
    return bytes->length > LONGEST_TEXT ||
           (bytes->length > 0 && memchr(bytes->data, '\0', bytes->length));
}

static bool add_content(struct abx_buffer *patch, const char *path, const struct version *old,
                        const struct version *new)
{
    char ids[2][ID_DIGITS + 1];
    if (is_binary(&old->bytes) || is_binary(&new->bytes)) {
        name_blob(old, ids[0]);
        name_blob(new, ids[1]);
        return abx_add_line(patch, "index %s..%s\n", ids[0], ids[1]) &&
               abx_add_literal(patch, &new->bytes);
    }
    return (old->mode ? add_path(patch, "--- ", 'a', path)
                      : abx_add_line(patch, "--- /dev/null")) &&
           (new->mode ? add_path(patch, "\n+++ ", 'b', path)
                      : abx_add_line(patch, "\n+++ /dev/null")) &&
           abx_add_line(patch, "\n") && abx_add_hunks(patch, &old->bytes, &new->bytes);
}

static bool add_file(struct abx_buffer *patch, const char *path, const struct version *old,
                     const struct version *new)
{
    size_t length = old->bytes.length;
    bool same = length == new->bytes.length &&
                (length == 0 || memcmp(old->bytes.data, new->bytes.data, length) == 0);
    if (same && old->mode == new->mode)
        return true;
    return add_path(patch, "diff --git ", 'a', path) && add_path(patch, " ", 'b', path) &&
           add_modes(patch, old, new) && (same || add_content(patch, path, old, new));
}

/* To git, a link that takes a file's place is a removal and an addition. */
static int add_change(struct abx_buffer *patch, const struct abx_changes *changes,
                      const struct abx_change *change, struct abx_walker *walker)
{
    const struct version none = {0};
    const char *path = change->public.path;
    ABX_CLEANUP(free_version) struct version old = {0};
    ABX_CLEANUP(free_version) struct version new = {0};
    ABX_TRY(read_old(&old, change, walker));
    ABX_TRY(make_room(&new, change->public.mode, change->public.size));
    ABX_TRY(abx_read_content(changes, change, 0, new.bytes.data, new.bytes.length));
    bool added = (old.mode ^ new.mode) & S_IFMT
                     ? add_file(patch, path, &old, &none) && add_file(patch, path, &none, &new)
                     : add_file(patch, path, &old, &new);
    errno = added ? EFBIG : ENOMEM;
    return added && patch->length <= LONGEST_PATCH ? 0 : -1;
}

int abx_make_patch(sandbox_changes *changes, const sandbox_selection *selection,
                   struct abx_buffer *patch, sandbox_error *err)
{
    sandbox_selection settled;
    struct abx_changes *owned = (struct abx_changes *)changes;
    ABX_AUTO_WALKER(walker);
    if (!owned)
        return abx_refuse(err, "diff", "the changes are NULL");
    ABX_LOCK_JOURNAL(owned->journal);
    ABX_TRY(abx_choose(changes, selection, &settled, err));
    for (size_t i = 0; i < changes->count; i++) {
        const struct abx_change *change = abx_change_at(owned, i);
        if (!change->chosen || abx_is_gits_own(change->public.path))
            continue;
        ABX_TRY(abx_walk_to_mount(&walker, change, err));
        if (add_change(patch, owned, change, &walker) < 0)
            return abx_fail_file(
                err, "diff", "diff %.300s%s", change->public.path,
                errno == EFBIG
                    ? ": neither a file nor the patch can be over 1 GiB, so choose other paths"
                    : "");
    }
    return 0;
}
