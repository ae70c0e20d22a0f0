/* --result: its file, which a guest may be able to reach. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define LOG_START "{\"version\":1,\"time\":"

/* A failure while `path` is NULL isn't reported, so each step here clears it first. */
static struct {
    const char *path;
    int file;
} report = {NULL, -1};

/* The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, or -1. */
static int stream_named(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (int fd = 0; fd < 3; fd++)
        if (strcmp(path, standard[fd]) == 0)
            return fd;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *number = path + strlen(folders[i]);
        size_t digits = strspn(number, "0123456789");
        return digits > 0 && digits < 10 && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
    }
    return -1;
}

/* Opened anew, a file would get an offset of its own, and the stream's next write would land on
 * the result. A socket couldn't be opened at all. */
static int share_stream(int stream, const char *path)
{
    int file = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    if (file < 0 || (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY)
        fail("--result %s isn't open for writing", path);
    return file;
}

/* Neither an older result nor the guest's writing may stay. */
static void empty_out(int file, const char *path)
{
    if (ftruncate(file, 0) < 0 && errno != EINVAL)
        fail_errno("result", "--result %s", path);
}

/* A terminal or /dev/null keeps no records that could be spoiled. */
bool is_audit_log(int file, const sandbox_options *options)
{
    struct stat result;
    struct stat log;
    bool found = options->audit ? stat(options->audit, &log) == 0
                                : options->audit_fd && fstat((int)options->audit_fd, &log) == 0;
    return found && fstat(file, &result) == 0 && !S_ISCHR(result.st_mode) &&
           result.st_dev == log.st_dev && result.st_ino == log.st_ino;
}

/* Opens one name of `path` in place of `folder`. */
static int descend(int folder, const char *name, int how, const char *path)
{
    struct stat status;
    int file = openat(folder, name, how | O_NOFOLLOW | O_CLOEXEC, 0666);
    int errnum = errno;
    if (file < 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode))
        fail("--result %s: %s is a symbolic link; give the file's real path", path, name);
    errno = errnum;
    if (file < 0)
        fail_errno("result", "--result %s", path);
    if (folder != AT_FDCWD)
        close(folder);
    return file;
}

/* The path may lead through a writable mount, where this guest or an earlier one can put a link or
 * FIFO. A container's filter may refuse openat2, so the walk goes name by name. */
static int create_without_links(const char *path)
{
    char names[PATH_MAX];
    if (snprintf(names, sizeof names, "%s", path) >= (int)sizeof names)
        fail("--result: %s", strerror(ENAMETOOLONG));
    int folder = *path == '/' ? descend(AT_FDCWD, "/", O_PATH | O_DIRECTORY, path) : AT_FDCWD;
    char *rest = names;
    for (;;) {
        const char *name = strsep(&rest, "/");
        if (!rest)
            return descend(folder, name, O_WRONLY | O_CREAT | O_NOCTTY | O_APPEND | O_NONBLOCK,
                           path);
        if (*name)
            folder = descend(folder, name, O_PATH | O_DIRECTORY, path);
    }
}

void plan_report(const char *path)
{
    report.path = path;
}

/* For a failure that comes before it is known where the log is. */
static bool has_records(int file)
{
    char path[32];
    char start[sizeof LOG_START] = "";
    struct stat status;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int reader = fstat(file, &status) == 0 && S_ISREG(status.st_mode)
                     ? open(path, O_RDONLY | O_CLOEXEC)
                     : -1;
    bool found = read(reader, start, sizeof start - 1) > 0 && strcmp(start, LOG_START) == 0;
    if (reader >= 0)
        close(reader);
    return found;
}

void open_report(const sandbox_options *options)
{
    const char *path = report.path;
    report.path = NULL;
    if (path && stream_named(path) >= 0) {
        report.file = share_stream(stream_named(path), path);
    } else if (path) {
        report.file = create_without_links(path);
        if (options ? is_audit_log(report.file, options) : has_records(report.file))
            fail("--result %s would erase the audit log; give each a file of its own", path);
        empty_out(report.file, path);
    }
    report.path = path;
}

static void reclaim(int file, const char *path)
{
    struct stat opened;
    struct stat named;
    if (fstat(file, &opened) < 0 || stat(path, &named) < 0 || opened.st_dev != named.st_dev ||
        opened.st_ino != named.st_ino)
        fail("--result %s was replaced during the run; keep it outside writable mounts", path);
    empty_out(file, path);
}

/* By way of memory, since a shared stream may be non-blocking, which stdio can't bear. */
struct draft {
    const char *path;
    char *text;
    size_t length;
    FILE *out;
};

static bool begin_draft(struct draft *draft)
{
    if (!report.path)
        return false;
    if (report.file < 0)
        open_report(NULL);
    *draft = (struct draft){report.path};
    report.path = NULL;
    if (stream_named(draft->path) < 0)
        reclaim(report.file, draft->path);
    draft->out = open_memstream(&draft->text, &draft->length);
    if (!draft->out)
        fail_errno("result", "--result %s", draft->path);
    return true;
}

static void write_draft(struct draft *draft)
{
    if (fclose(draft->out) != 0 || !write_all(report.file, draft->text, draft->length) ||
        close(report.file) < 0)
        fail_errno("result", "--result %s", draft->path);
    free(draft->text);
}

void report_result(const sandbox_result *result, const sandbox_info *info, bool of_cell)
{
    struct draft draft;
    if (!begin_draft(&draft))
        return;
    put_result(draft.out, result, info, of_cell);
    write_draft(&draft);
}

void report_failure(const sandbox_error *err)
{
    struct draft draft;
    if (!begin_draft(&draft))
        return;
    put_failure(draft.out, err);
    write_draft(&draft);
}
