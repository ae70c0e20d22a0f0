/*
 * The host's file requests. They run here so that a path that the guest shaped can lead nowhere
 * that the guest couldn't go. Failure is -1 with errno set.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "runner/task.h"

static int fail_with(int errnum)
{
    errno = errnum;
    return -1;
}

/*
 * O_NONBLOCK, or a FIFO would hang the open. /proc is refused because /proc/self would be the
 * runner here, and so is a file with no name, such as the helper's own program.
 */
static int open_regular(const char *path, int flags, struct stat *status)
{
    struct statfs filesystem;
    ABX_AUTO_FD file = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
    if (file < 0)
        return fail_with(errno == ENXIO ? EINVAL : errno);
    if (fstat(file, status) < 0)
        return -1;
    if (fstatfs(file, &filesystem) < 0) /* gVisor doesn't answer for its /proc */
        return fail_with(errno == ENOSYS ? EINVAL : errno);
    if (S_ISDIR(status->st_mode))
        return fail_with(EISDIR);
    if (!S_ISREG(status->st_mode) || status->st_nlink == 0 || filesystem.f_type == PROC_SUPER_MAGIC)
        return fail_with(EINVAL);
    return abx_take_fd(&file);
}

static int copy(int from, int to, uint64_t most)
{
    static char chunk[128 << 10];
    for (uint64_t done = 0;;) {
        ssize_t length = read(from, chunk, sizeof chunk);
        if (length <= 0)
            return (int)length;
        done += (uint64_t)length;
        if (done > most)
            return fail_with(EFBIG);
        ABX_TRY(abx_write_all(to, chunk, (size_t)length));
    }
}

static int read_file(const struct abx_task *task, char *path)
{
    struct stat status;
    ABX_AUTO_FD file = open_regular(path, O_RDONLY, &status);
    ABX_TRY(file);
    if ((uint64_t)status.st_size > task->job.max_size)
        return fail_with(EFBIG);
    return copy(file, task->sockets[SANDBOX_STDOUT], task->job.max_size);
}

static int make_parents(char *path)
{
    for (char *slash = path + strspn(path, "/"); (slash = strchr(slash, '/')); *slash++ = '/') {
        if (slash[strspn(slash, "/")] == '\0')
            break;
        *slash = '\0';
        if (mkdir(path, 0755) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

static int write_file(const struct abx_task *task, char *path)
{
    const struct abx_job *job = &task->job;
    struct stat status;
    int flags = O_WRONLY | O_CREAT | (job->flags & SANDBOX_REQUEST_APPEND ? O_APPEND : O_TRUNC);
    ABX_AUTO_FD file = open_regular(path, flags, &status);
    if (file < 0 && errno == ENOENT && make_parents(path) == 0)
        file = open_regular(path, flags, &status);
    ABX_TRY(file);
    if (job->mode)
        ABX_TRY(fchmod(file, job->mode));
    ABX_TRY(copy(task->sockets[SANDBOX_STDIN], file, UINT64_MAX));
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, abx_to_timespec(job->mtime)};
    return job->mtime ? futimens(file, times) : 0;
}

static int add_entry(struct abx_buffer *out, int folder, const char *path, int flags,
                     const char *name)
{
    char target[PATH_MAX];
    struct stat status;
    ABX_TRY(fstatat(folder, path, &status, flags));
    ssize_t length = S_ISLNK(status.st_mode) ? readlinkat(folder, path, target, PATH_MAX - 1) : 0;
    if (length < 0 && abx_is_shortage(errno))
        return -1;
    target[length < 0 ? 0 : length] = '\0';
    struct abx_entry head = {
        .length = (uint64_t)status.st_size,
        .mtime = abx_from_timespec(status.st_mtim),
        .mode = status.st_mode,
        .name_size = (uint16_t)(strlen(name) + 1),
        .target_size = (uint16_t)(strlen(target) + 1),
    };
    bool added = abx_buffer_add(out, &head, sizeof head) && abx_strings_add(out, name) &&
                 abx_strings_add(out, target);
    return added ? 0 : fail_with(ENOMEM);
}

static int stat_path(const struct abx_task *task, char *path)
{
    ABX_AUTO_BUFFER out = {0};
    int flags = task->job.flags & SANDBOX_REQUEST_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    ABX_TRY(add_entry(&out, AT_FDCWD, path, flags, ""));
    return abx_write_all(task->sockets[SANDBOX_STDOUT], out.data, out.length);
}

static int list_folder(const struct abx_task *task, char *path)
{
    ABX_AUTO_BUFFER out = {0};
    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, path, 0);
    uint64_t sent = 0;
    if (!listing)
        return -1;
    for (bool more = true; more;) {
        struct dirent *entry = abx_next_entry(listing);
        more = entry != NULL;
        if (more ? add_entry(&out, dirfd(listing), entry->d_name, AT_SYMLINK_NOFOLLOW,
                             entry->d_name) < 0 &&
                       errno != ENOENT
                 : errno != 0)
            return -1;
        if (sent + out.length > task->job.max_size)
            return fail_with(EFBIG);
        if (!more || out.length >= 32 << 10) {
            ABX_TRY(abx_write_all(task->sockets[SANDBOX_STDOUT], out.data, out.length));
            sent += out.length;
            out.length = 0;
        }
    }
    return 0;
}

static int make_folder(const struct abx_task *task, char *path)
{
    struct stat status;
    bool lenient = task->job.flags & SANDBOX_REQUEST_RECURSIVE;
    mode_t mode = task->job.mode ?: 0755;
    if (lenient)
        ABX_TRY(make_parents(path));
    /* Not a chmod afterwards, which the guest could lead elsewhere, and which Landlock doesn't
     * judge. */
    mode_t usual = umask(0);
    int made = mkdir(path, mode);
    umask(usual);
    if (made == 0)
        return 0;
    if (!lenient || errno != EEXIST)
        return -1;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? 0 : fail_with(EEXIST);
}

// NOLINTNEXTLINE(misc-no-recursion): `levels` is how much deeper it may go
static int remove_at(int parent, const char *name, int levels)
{
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return 0;
    ABX_AUTO_DIR *listing =
        errno == ENOTEMPTY && levels > 0 ? abx_open_dir_at(parent, name, O_NOFOLLOW) : NULL;
    if (!listing)
        return -1;
    for (struct dirent *entry; (entry = abx_next_entry(listing));)
        if (remove_at(dirfd(listing), entry->d_name, levels - 1) < 0 && errno != ENOENT)
            return -1;
    return unlinkat(parent, name, AT_REMOVEDIR);
}

static int remove_path(const struct abx_task *task, char *path)
{
    /* As rm does, refuse the root, "." and "..", which would be emptied but never removed. */
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end);
    size_t start = slash ? (size_t)(slash - path) + 1 : 0;
    if (path[0] && end - start <= 2 && strspn(path + start, ".") >= end - start)
        return fail_with(EINVAL);
    return remove_at(AT_FDCWD, path, task->job.flags & SANDBOX_REQUEST_RECURSIVE ? 256 : 0);
}

static int rename_path(const struct abx_task *task, char *path)
{
    ABX_TRY(abx_make_movable(path, task->strings.list[1]));
    return rename(path, task->strings.list[1]);
}

static int make_link(const struct abx_task *task, char *path)
{
    return symlink(task->strings.list[1], path);
}

int abx_serve_file(struct abx_task *task)
{
    static int (*const actions[])(const struct abx_task *, char *) = {
        [SANDBOX_ACTION_READ] = read_file,     [SANDBOX_ACTION_WRITE] = write_file,
        [SANDBOX_ACTION_STAT] = stat_path,     [SANDBOX_ACTION_LIST] = list_folder,
        [SANDBOX_ACTION_MKDIR] = make_folder,  [SANDBOX_ACTION_REMOVE] = remove_path,
        [SANDBOX_ACTION_RENAME] = rename_path, [SANDBOX_ACTION_SYMLINK] = make_link,
    };
    uint32_t action = task->job.action;
    if (action >= ABX_COUNT(actions) || !actions[action])
        return EBADMSG;
    return actions[action](task, task->strings.list[0]) < 0 ? errno : 0;
}
