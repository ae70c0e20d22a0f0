/* --result: how the run ended, as JSON. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "escape.h"

/* The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, or -1. */
static int stream_named(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (int fd = 0; fd < 3; fd++)
        if (strcmp(path, standard[fd]) == 0)
            return fd;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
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
        fail("--result %s: %s", path, strerror(errno));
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
static int descend(int folder, const char *name, int flags, const char *path)
{
    struct stat status;
    int file = openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC, 0666);
    int errnum = errno;
    if (file < 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISLNK(status.st_mode))
        fail("--result %s: %s is a symbolic link; give the file's real path", path, name);
    if (file < 0)
        fail("--result %s: %s", path, strerror(errnum));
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

int open_report(const char *path, const sandbox_options *options)
{
    if (stream_named(path) >= 0)
        return share_stream(stream_named(path), path);
    int file = create_without_links(path);
    if (is_audit_log(file, options))
        fail("--result %s would erase the audit log; give each a file of its own", path);
    empty_out(file, path);
    return file;
}

static void put_names(FILE *out, const char *key, uint64_t set, const char *(*name_of)(uint64_t))
{
    const char *separator = "";
    (void)fprintf(out, ", \"%s\": [", key);
    for (uint64_t bit = 1; name_of(bit); bit <<= 1) {
        if (set & bit) {
            (void)fprintf(out, "%s\"%s\"", separator, name_of(bit));
            separator = ", ";
        }
    }
    (void)fputc(']', out);
}

static void put_refused_calls(FILE *out, const char *const *calls)
{
    (void)fputs(", \"refused_calls\": [", out);
    for (size_t i = 0; calls[i]; i++) {
        (void)fputs(i ? ", " : "", out);
        put_json_bytes(out, calls[i]);
    }
    (void)fputc(']', out);
}

static void put_refused_hosts(FILE *out, const sandbox_refusal *const *hosts)
{
    (void)fputs(", \"refused_hosts\": [", out);
    for (size_t i = 0; hosts[i]; i++) {
        (void)fputs(i ? ", {\"name\": " : "{\"name\": ", out);
        put_json_bytes(out, hosts[i]->name);
        (void)fprintf(out, ", \"port\": %u, \"cause\": \"%s\"}", hosts[i]->port, hosts[i]->cause);
    }
    (void)fputc(']', out);
}

static void put_result(FILE *out, const sandbox_result *result, const sandbox_info *info)
{
    (void)fprintf(out,
                  "{\"reason\": \"%s\", \"exit_code\": %d, \"signal\": %d, \"ok\": %s, "
                  "\"stdout_total\": %llu, \"stderr_total\": %llu, \"truncated\": %s, "
                  "\"wall_time\": %.6f, \"cpu_time\": %.6f, \"peak_memory\": %llu, "
                  "\"peak_memory_exact\": %s",
                  sandbox_reason_name(result->reason), result->exit_code, result->signal,
                  truth(result->ok), (unsigned long long)result->out.total,
                  (unsigned long long)result->err.total, truth(result->truncated),
                  result->wall_time, result->cpu_time, (unsigned long long)result->peak_memory,
                  truth(result->peak_memory_exact));
    put_names(out, "limits_hit", result->limits_hit, sandbox_limit_name);
    put_refused_hosts(out, result->refused_hosts);
    put_refused_calls(out, result->refused_calls);
    (void)fprintf(out, ", \"isolation\": \"%s\"", sandbox_isolation_name(info->isolation));
    put_names(out, "layers", info->layers, sandbox_layer_name);
    (void)fprintf(out, ", \"id\": \"%s\", \"message\": ", info->id);
    put_json_bytes(out, result->message);
    (void)fputs("}\n", out);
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
void write_report(int file, const char *path, const sandbox_result *result,
                  const sandbox_info *info)
{
    char *text = NULL;
    size_t length = 0;
    if (stream_named(path) < 0)
        reclaim(file, path);
    FILE *out = open_memstream(&text, &length);
    if (out)
        put_result(out, result, info);
    if (!out || fclose(out) != 0 || !write_all(file, text, length) || close(file) < 0)
        fail("--result %s: %s", path, strerror(errno));
    free(text);
}
