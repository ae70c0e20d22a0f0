/* Reading the file of wire/changes.h. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "changes/changes.h"

#define STEP "changes"

struct reader {
    struct abx_changes *changes;
    uint64_t at, size;
    struct abx_change_record record;
    char path[PATH_MAX];
};

const char *sandbox_change_kind_name(uint32_t kind)
{
    static const char *const names[] = {NULL, "added", "modified", "deleted", "mode"};
    return kind < ABX_COUNT(names) ? names[kind] : NULL;
}

const char *sandbox_change_state_name(uint32_t state)
{
    static const char *const names[] = {NULL, "pending", "applied", "conflict", "held"};
    return state < ABX_COUNT(names) ? names[state] : NULL;
}

static int read_at(int file, uint64_t at, void *data, size_t length)
{
    for (ssize_t got = 0; length > 0; length -= (size_t)got, at += (uint64_t)got) {
        errno = EBADMSG;
        if ((got = pread(file, data, length, (off_t)at)) <= 0)
            return -1;
        data = (char *)data + got;
    }
    return 0;
}

int abx_read_content(const struct abx_changes *changes, const struct abx_change *change,
                     uint64_t at, void *data, size_t length)
{
    return read_at(changes->file, change->offset + at, data, length);
}

int abx_read_target(const struct abx_changes *changes, const struct abx_change *change,
                    char target[PATH_MAX])
{
    target[change->public.size] = '\0';
    return abx_read_content(changes, change, 0, target, change->public.size);
}

/* With no empty name, "." or "..". */
static bool is_plain_path(const char *path)
{
    for (size_t length = 0;; path += length + 1) {
        length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strncmp(path, "..", length) == 0))
            return false;
        if (!path[length])
            return true;
    }
}

/* Leaves `at` at its content. */
static int read_record(struct reader *reader)
{
    struct abx_change_record *record = &reader->record;
    ABX_TRY(read_at(reader->changes->file, reader->at, record, sizeof *record));
    errno = EBADMSG;
    if (record->path_length >= PATH_MAX || record->kind < ABX_RECORD_ROOT ||
        record->kind > ABX_RECORD_OVERSIZED)
        return -1;
    ABX_TRY(read_at(reader->changes->file, reader->at + sizeof *record, reader->path,
                    record->path_length));
    reader->path[record->path_length] = '\0';
    reader->at += sizeof *record + record->path_length;
    bool root = record->kind == ABX_RECORD_ROOT;
    errno = EBADMSG;
    return strlen(reader->path) == record->path_length && (!root || reader->path[0] == '/') &&
                   is_plain_path(reader->path + root) &&
                   (record->kind == ABX_RECORD_OVERSIZED ||
                    record->length <= reader->size - reader->at) &&
                   (!S_ISLNK(record->mode) || record->length < PATH_MAX)
               ? 0
               : -1;
}

/* Takes `memory`, which may be NULL. */
static int own(struct abx_buffer *list, void *memory)
{
    if (memory && abx_buffer_add(list, (const void *)&memory, sizeof memory))
        return 0;
    free(memory);
    errno = ENOMEM;
    return -1;
}

static int add_mount(struct abx_changes *changes, const char *path)
{
    if (changes->mounts.length == 0)
        memcpy(changes->root, path, strlen(path) + 1);
    while (!abx_path_within(path, changes->root))
        *strrchr(changes->root, '/') = '\0';
    return own(&changes->mounts, strdup(path));
}

static uint32_t kind_of(const struct abx_change_record *record)
{
    return !record->mode                     ? SANDBOX_CHANGE_DELETED
           : !record->old_mode               ? SANDBOX_CHANGE_ADDED
           : record->kind == ABX_RECORD_MODE ? SANDBOX_CHANGE_MODE
                                             : SANDBOX_CHANGE_MODIFIED;
}

/* No setuid, setgid or sticky bit is kept, and no folder is closed to its owner, who has to apply
 * what is in it. */
static uint32_t tame(uint32_t mode)
{
    return (mode & (S_IFMT | 0777)) | (S_ISDIR(mode) ? S_IRUSR | S_IXUSR : 0);
}

/* Its path starts out absolute, since the root isn't known until the last mount is. */
static int add_change(const struct reader *reader)
{
    char target[PATH_MAX] = "";
    struct abx_changes *changes = reader->changes;
    const struct abx_change_record *record = &reader->record;
    errno = EBADMSG;
    if (changes->mounts.length == 0 || !(record->mode | record->old_mode))
        return -1;
    const char *mount = ((char **)(void *)(changes->mounts.data + changes->mounts.length))[-1];
    struct abx_change *change = malloc(sizeof *change + strlen(mount) + record->path_length + 2);
    ABX_TRY(own(&changes->list, change));
    char *path = (char *)(change + 1);
    char *within = stpcpy(stpcpy(path, mount), "/");
    memcpy(within, reader->path, record->path_length + 1);
    *change = (struct abx_change){
        {path, "", record->length, kind_of(record), 0, tame(record->mode), record->old_mode},
        NULL,
        mount,
        within,
        reader->at,
        *record,
        record->kind == ABX_RECORD_OVERSIZED};
    if (S_ISLNK(record->mode) && !change->barred)
        ABX_TRY(abx_read_target(changes, change, target));
    abx_judge_change(change, target);
    return 0;
}

/* As strcmp, but a folder is followed at once by all that is in it. */
static int compare_paths(const char *first, const char *second)
{
    for (; *first && *first == *second; first++)
        second++;
    return (*first == '/' ? 1 : 2 * (unsigned char)*first) -
           (*second == '/' ? 1 : 2 * (unsigned char)*second);
}

static int compare_changes(const void *first, const void *second)
{
    return compare_paths((*(sandbox_change *const *)first)->path,
                         (*(sandbox_change *const *)second)->path);
}

size_t abx_find_change(const struct abx_changes *changes, const char *path)
{
    size_t low = 0;
    for (size_t high = changes->public.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_paths(changes->public.list[middle]->path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A live guest can have made the clerk see a name twice. */
static void arrange(struct abx_changes *changes)
{
    struct abx_change **list = (struct abx_change **)(void *)changes->list.data;
    size_t total = changes->list.length / sizeof(void *);
    size_t count = 0;
    if (total > 0)
        qsort((void *)list, total, sizeof(void *), compare_changes);
    for (size_t i = 0; i < total; i++) {
        struct abx_change *change = list[i];
        struct abx_change *above = count > 0 ? list[count - 1] : NULL;
        change->public.path += strlen(changes->root) + 1;
        if (above && strcmp(above->public.path, change->public.path) == 0) {
            free(change);
            continue;
        }
        while (above && !abx_path_within(change->public.path, above->public.path))
            above = above->parent;
        change->parent = above;
        list[count++] = change;
    }
    changes->list.length = count * sizeof(void *);
    changes->public = (sandbox_changes){changes->root[0] ? changes->root : "/",
                                        (const sandbox_change *const *)list, count};
}

static int read_records(struct reader *reader, uint64_t count)
{
    while (reader->at < reader->size) {
        ABX_TRY(read_record(reader));
        bool root = reader->record.kind == ABX_RECORD_ROOT;
        ABX_TRY(root ? add_mount(reader->changes, reader->path) : add_change(reader));
        reader->at += reader->record.kind == ABX_RECORD_OVERSIZED ? 0 : reader->record.length;
        count -= !root;
    }
    errno = EBADMSG;
    return count == 0 && reader->changes->mounts.length > 0 ? 0 : -1;
}

static int load(struct abx_changes *changes, sandbox_error *err)
{
    static const struct abx_changes_header ours = {ABX_CHANGES_MAGIC};
    struct abx_changes_header header = {""};
    struct stat status = {0};
    int read =
        fstat(changes->file, &status) < 0 ? -1 : read_at(changes->file, 0, &header, sizeof header);
    if (read == 0 && memcmp(header.magic, ours.magic, sizeof ours.magic) != 0)
        return abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, STEP, "%s",
                        strncmp(header.magic, ABX_CHANGES_FAMILY, strlen(ABX_CHANGES_FAMILY)) == 0
                            ? "the changes were saved by a later version of agentbox"
                            : "the file " ABX_CHANGES_FILE " holds no changes of a sandbox's");
    struct reader reader = {changes, sizeof header, (uint64_t)status.st_size};
    if (read < 0 || read_records(&reader, header.count) < 0)
        return errno == EBADMSG ? abx_fail(err, SANDBOX_ERR_FILE, EBADMSG, STEP,
                                           "the file of changes is damaged or cut short")
                                : abx_fail_errno(err, STEP, "read the changes");
    changes->since = header.since;
    arrange(changes);
    if (!abx_spread_hazards(changes))
        return abx_no_memory(err);
    ABX_LOCK_JOURNAL(changes->journal);
    return abx_update_states(changes, err);
}

int abx_load_changes(int file, struct abx_journal *journal, sandbox_changes **changes,
                     sandbox_error *err)
{
    struct abx_changes *made = malloc(sizeof *made);
    if (!made) {
        close(file);
        return abx_no_memory(err);
    }
    *made = (struct abx_changes){.file = file, .folder = -1, .journal = abx_journal_share(journal)};
    int status = load(made, err);
    if (status < 0)
        sandbox_changes_free(&made->public);
    else
        *changes = &made->public;
    return status;
}

static void free_all(struct abx_buffer *list)
{
    for (size_t i = 0; i < list->length / sizeof(void *); i++)
        free(((void **)(void *)list->data)[i]);
    abx_buffer_free(list);
}

void sandbox_changes_free(sandbox_changes *changes)
{
    struct abx_changes *owned = (struct abx_changes *)changes;
    if (!owned)
        return;
    abx_close(&owned->file);
    abx_close(&owned->folder);
    abx_journal_drop(owned->journal);
    free_all(&owned->list);
    free_all(&owned->mounts);
    free(owned);
}
