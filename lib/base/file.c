#include "base/file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"

int abx_read_text(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -1 : 0;
}

int abx_read_text_at(int dir, const char *path, char *text, size_t size)
{
    ABX_AUTO_FD fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
    text[0] = '\0';
    return fd < 0 ? -1 : abx_read_text(fd, text, size);
}

int abx_check_file_size(uint64_t length)
{
    struct rlimit largest;
    if (getrlimit(RLIMIT_FSIZE, &largest) < 0 || length <= largest.rlim_cur)
        return 0;
    errno = EFBIG;
    return -1;
}

int abx_write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)data + done, length - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}

int abx_write_text_at(int dir, const char *path, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    ABX_AUTO_FD fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : abx_write_all(fd, text, strlen(text));
}

uint64_t abx_number_after(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0)
            return strtoull(line + length, NULL, 10);
    }
    return 0;
}

int abx_number_of_fd(int fd, const char *key)
{
    char path[40];
    char text[256];
    (void)snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    ABX_TRY(abx_read_text_at(AT_FDCWD, path, text, sizeof text));
    return (int)abx_number_after(text, key);
}

bool abx_setting_is(const char *part, const char *name, const char *value)
{
    char path[96];
    char text[16];
    (void)snprintf(path, sizeof path, "/proc/sys/%s/%s", part, name);
    errno = 0;
    return abx_read_text_at(AT_FDCWD, path, text, sizeof text) == 0 && strcmp(text, value) == 0;
}

/* Some kernels show this to root alone. */
bool abx_apparmor_restricts_namespaces(void)
{
    return abx_setting_is("kernel", "apparmor_restrict_unprivileged_userns", "1\n") ||
           errno == EACCES;
}

struct abx_link abx_link_to(int fd)
{
    struct abx_link link;
    (void)snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
    return link;
}

int abx_path_of(int fd, char path[PATH_MAX])
{
    ssize_t length = readlink(abx_link_to(fd).text, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length < 0 ? -1 : 0;
}

int abx_close_others(const int *kept, size_t count)
{
    for (unsigned first = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)kept[i] >= first)
                next = ABX_MIN(next, (unsigned)kept[i]);
        if (next > first && abx_close_range(first, next - 1) < 0)
            return -1;
        if (next == ~0U)
            return 0;
        first = next + 1;
    }
}

int abx_make_folders(const char *path, unsigned mode)
{
    char above[PATH_MAX];
    if (mkdirat(AT_FDCWD, path, mode) == 0 || errno == EEXIST)
        return 0;
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        mkdirat(AT_FDCWD, above, mode);
    }
    return mkdirat(AT_FDCWD, path, mode) < 0 && errno != EEXIST ? -1 : 0;
}

DIR *abx_open_dir_at(int dir, const char *path, int flags)
{
    ABX_AUTO_FD fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        abx_take_fd(&fd);
    return listing;
}

struct dirent *abx_next_entry(DIR *dir)
{
    struct dirent *entry = NULL;
    errno = 0;
    do
        entry = readdir(dir);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

int abx_close_standard_streams(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    __attribute__((unused)) ABX_AUTO_FD extra = null > STDERR_FILENO ? null : -1;
    ABX_TRY(null);
    ABX_TRY(dup2(null, STDIN_FILENO));
    ABX_TRY(dup2(null, STDOUT_FILENO));
#ifdef ABX_SANITIZED /* whose reports need somewhere to go */
    if (fcntl(STDERR_FILENO, F_GETFD) == 0)
        return 0;
#endif
    return dup2(null, STDERR_FILENO) < 0 ? -1 : 0;
}
