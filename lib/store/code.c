#include "store/code.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "store/folder.h"

#define DRAFT "draft"

enum {
    LARGEST_ENTRY = 256 << 20,
    MOST_BYTES = 1 << 30,
    MOST_ENTRIES = 1024
};

struct entry {
    char name[NAME_MAX + 1];
    struct timespec used;
    off_t size;
};

int abx_open_code_store(const char *data_folder)
{
    return abx_open_store(data_folder, ABX_CODE_STORE, true, NULL);
}

static int copy(int from, off_t start, off_t end, int to)
{
    while (start < end)
        if (sendfile(to, from, &start, (size_t)(end - start)) <= 0)
            return -1;
    return 0;
}

static bool begins_with(int entry, const char *module, size_t length)
{
    char chunk[16 << 10];
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(entry, chunk, ABX_MIN(sizeof chunk, length - done), (off_t)done);
        if (got <= 0 || memcmp(chunk, module + done, (size_t)got) != 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool abx_recall_code(int store, const char *key, const void *module, size_t length, int file)
{
    struct stat status;
    ABX_AUTO_FD entry = openat(store, key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (entry < 0 || fstat(entry, &status) < 0 || status.st_size <= (off_t)length ||
        status.st_size > LARGEST_ENTRY || !begins_with(entry, module, length) ||
        abx_check_file_size((uint64_t)status.st_size) < 0 ||
        copy(entry, (off_t)length, status.st_size, file) < 0)
        return false;
    futimens(entry, NULL);
    return true;
}

static int latest_first(const void *one, const void *other)
{
    const struct timespec *a = &((const struct entry *)one)->used;
    const struct timespec *b = &((const struct entry *)other)->used;
    return a->tv_sec != b->tv_sec ? (a->tv_sec < b->tv_sec) - (a->tv_sec > b->tv_sec)
                                  : (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

static int list_entries(int store, struct abx_buffer *entries)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(store, ".", 0);
    for (struct dirent *found; listing && (found = abx_next_entry(listing));) {
        struct stat status;
        if (fstatat(store, found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct entry entry = {.used = status.st_mtim, .size = status.st_size};
        (void)snprintf(entry.name, sizeof entry.name, "%s", found->d_name);
        if (!abx_buffer_add(entries, &entry, sizeof entry))
            return -1;
    }
    return listing && errno == 0 ? 0 : -1;
}

static int make_room(int store, off_t size)
{
    ABX_AUTO_BUFFER listed = {0};
    ABX_TRY(list_entries(store, &listed));
    struct entry *entries = (struct entry *)(void *)listed.data;
    size_t count = listed.length / sizeof *entries;
    if (count > 0)
        qsort(entries, count, sizeof *entries, latest_first);
    for (size_t i = 0; i < count; i++) {
        size += entries[i].size;
        if (size > MOST_BYTES || i + 1 >= MOST_ENTRIES)
            ABX_TRY(unlinkat(store, entries[i].name, 0));
    }
    return 0;
}

/* Synced, since after a crash half an entry would be run as it is. */
static int write_draft(int store, int module, off_t module_size, int code, off_t code_size)
{
    ABX_AUTO_FD draft = openat(store, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ABX_TRY(draft);
    ABX_TRY(copy(module, 0, module_size, draft));
    ABX_TRY(copy(code, 0, code_size, draft));
    return fsync(draft);
}

/* One writer at a time, or together they could pass the bound. The others don't wait. */
void abx_keep_code(int store, const char *key, int module, int code)
{
    struct stat first;
    struct stat second;
    if (fstat(module, &first) < 0 || fstat(code, &second) < 0 ||
        second.st_size > LARGEST_ENTRY - first.st_size)
        return;
    off_t size = first.st_size + second.st_size;
    if (abx_check_file_size((uint64_t)size) < 0 || flock(store, LOCK_EX | LOCK_NB) < 0)
        return;
    unlinkat(store, DRAFT, 0);
    if (make_room(store, size) < 0 ||
        write_draft(store, module, first.st_size, code, second.st_size) < 0 ||
        renameat(store, DRAFT, store, key) < 0)
        unlinkat(store, DRAFT, 0);
    flock(store, LOCK_UN);
}
