#include "keeper/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "keeper/scratch.h"

enum {
    MAX_MEMORY_FILES = 4096
};

/* The last two columns of /proc/sysvipc/shm are each segment's resident and swapped bytes. */
static uint64_t in_shared_segments(const struct abx_guest *guest)
{
    const int resident_column = 14;
    char line[512];
    uint64_t total = 0;
    ABX_AUTO_FD list = fcntl(guest->windows[ABX_WINDOW_SHARED_MEMORY], F_DUPFD_CLOEXEC, 0);
    FILE *segments = list >= 0 && lseek(list, 0, SEEK_SET) == 0 ? fdopen(list, "r") : NULL;
    if (!segments)
        return 0;
    abx_take_fd(&list);
    while (fgets(line, sizeof line, segments)) {
        char *at = line;
        for (int column = 0; column < resident_column + 2; column++) {
            uint64_t value = strtoull(at, &at, 10);
            total += column >= resident_column ? value : 0;
        }
    }
    (void)fclose(segments);
    return total;
}

/* A hash set of inode numbers. When it is full, further files count each time that they are seen.
 */
struct seen_files {
    ino_t inodes[2 * MAX_MEMORY_FILES];
    size_t count;
};

static bool is_new(struct seen_files *seen, ino_t inode)
{
    size_t at = inode * 0x9e3779b97f4a7c15U >> 40;
    for (; seen->inodes[at % ABX_COUNT(seen->inodes)] != 0; at++)
        if (seen->inodes[at % ABX_COUNT(seen->inodes)] == inode)
            return false;
    if (seen->count < MAX_MEMORY_FILES) {
        seen->inodes[at % ABX_COUNT(seen->inodes)] = inode;
        seen->count++;
    }
    return true;
}

static uint64_t in_open_file(int descriptors, const char *number, const char *prefix,
                             struct seen_files *seen)
{
    char name[PATH_MAX];
    struct stat status;
    size_t length = strlen(prefix);
    if (readlinkat(descriptors, number, name, length) != (ssize_t)length ||
        memcmp(name, prefix, length) != 0 || fstatat(descriptors, number, &status, 0) < 0 ||
        status.st_nlink > 0)
        return 0;
    return is_new(seen, status.st_ino) ? (uint64_t)status.st_blocks * 512 : 0;
}

uint64_t abx_in_open_files(const struct abx_guest *guest, struct abx_processes *all,
                           const char *prefix, int64_t deadline)
{
    struct seen_files seen = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < all->count && abx_now() < deadline; i++) {
        char path[32];
        uint64_t held = 0;
        if (!abx_is_guest(&all->list[i]))
            continue;
        (void)snprintf(path, sizeof path, "%d/fd", all->list[i].pid);
        ABX_AUTO_DIR *listing = abx_open_dir_at(guest->view.proc, path, 0);
        for (struct dirent *entry; listing && (entry = abx_next_entry(listing));)
            held += in_open_file(dirfd(listing), entry->d_name, prefix, &seen);
        all->list[i].weight = held;
        total += held;
    }
    return total;
}

/* Through its last thread, since a process whose first thread has exited shows no memory. */
static bool read_shares(int proc, const struct abx_process *process, char *text, size_t size)
{
    char path[64];
    long thread = process->pid;
    (void)snprintf(path, sizeof path, "%d/task", process->pid);
    ABX_AUTO_DIR *threads = process->resident == 0 ? abx_open_dir_at(proc, path, 0) : NULL;
    for (struct dirent *entry; threads && (entry = abx_next_entry(threads));)
        thread = strtol(entry->d_name, NULL, 10);
    (void)snprintf(path, sizeof path, "%d/task/%ld/smaps_rollup", process->pid, thread);
    return abx_read_text_at(proc, path, text, size) == 0 && text[0];
}

uint64_t abx_memory_used(const struct abx_guest *guest, struct abx_processes *all,
                         uint64_t in_open_files, uint64_t roughly_below)
{
    uint64_t in_files =
        (guest->in_place ? 0 : abx_scratch_used(guest)) + in_shared_segments(guest) + in_open_files;
    uint64_t rough = in_files;
    bool hidden = false;
    for (size_t i = 0; i < all->count; i++) {
        rough += abx_is_guest(&all->list[i]) ? all->list[i].resident : 0;
        hidden |= abx_is_guest(&all->list[i]) && all->list[i].resident == 0;
    }
    if (rough < roughly_below && !hidden)
        return rough;

    uint64_t private = 0;
    uint64_t shared = 0;
    for (size_t i = 0; i < all->count; i++) {
        char text[2048];
        if (!abx_is_guest(&all->list[i]))
            continue;
        bool read = read_shares(guest->view.proc, &all->list[i], text, sizeof text);
        uint64_t own = !read && errno == EACCES ? all->list[i].resident
                                                : abx_number_after(text, "Pss_Anon:") * 1024;
        uint64_t mapped = abx_number_after(text, "Pss_Shmem:") * 1024;
        all->list[i].weight = own + ABX_MAX(mapped, all->list[i].weight);
        private += own;
        shared += mapped;
    }
    /* Mapped shared memory may or may not be those same files. */
    return private + ABX_MAX(shared, in_files);
}
