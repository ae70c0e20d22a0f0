/*
 * A virtual environment that an earlier guest could write to: its pyvenv.cfg and two of its links
 * are the input. On a fake host, nothing may be mounted but parts of it and of real installations.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "target.h"

static char *fake_realpath(const char *path, char *real);
static ssize_t fake_readlink(const char *path, char *target, size_t size);
static int fake_stat(const char *path, struct stat *status);
static DIR *fake_open_dir(int dir, const char *path, int flags);
static struct dirent *fake_next_entry(DIR *dir);
static void fake_read(char *text, size_t size);

#define realpath fake_realpath
#define readlink fake_readlink
#define stat(path, status) fake_stat(path, status)
#define access(path, rights) fake_stat(path, &(struct stat){0})
#define open(...) (-1)
#define abx_read_text(fd, text, size) ((void)(fd), fake_read(text, size))
#define abx_open_dir_at fake_open_dir
#define abx_next_entry fake_next_entry
#define closedir free
#define secure_getenv(name) "/home"
#include "policy/optional/python.c"

/* Each folder above one of these exists too. /secret has all but an installation's landmark. */
static const char *const files[] = {
    "/p/.env",
    "/p/v/pyvenv.cfg",
    "/p/v/pip.conf",
    "/p/v/bin/python",
    "/p/v/lib/python3.11/site.py",
    "/opt/py/bin/python3",
    "/opt/py/lib/python3.11/os.py",
    "/opt/py/conda-meta/history",
    "/opt/py/ssl/cert.pem",
    "/usr/bin/python3",
    "/usr/lib/python3.11/os.py",
    "/secret/bin/python3",
    "/secret/lib/python3.11/key",
};

static struct link {
    const char *path;
    char *target;
} links[] = {{"/p/v/bin/python3"}, {"/p/v/share"}};

static const char *settings_text;

static const char *target_of(const char *path)
{
    for (size_t i = 0; i < ABX_COUNT(links); i++)
        if (strcmp(path, links[i].path) == 0)
            return links[i].target;
    return NULL;
}

/* Returns S_IFREG, S_IFDIR or 0. */
static mode_t type_of(const char *real)
{
    size_t length = strlen(real);
    for (size_t i = 0; i < ABX_COUNT(files); i++)
        if (strncmp(files[i], real, length) == 0 && strchr("/", files[i][length]))
            return files[i][length] ? S_IFDIR : S_IFREG;
    return 0;
}

/* Follows `path` from `real`, which it leaves at the end of it. The root is "". */
// NOLINTNEXTLINE(misc-no-recursion): `hops` bounds it
static bool walk(char *real, const char *path, int *hops)
{
    if (path[0] == '/')
        real[0] = '\0';
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        size_t used = strlen(real);
        length = strcspn(path, "/");
        if (length > NAME_MAX || type_of(real) != S_IFDIR)
            return false;
        (void)snprintf(real + used, PATH_MAX - used, "/%.*s", (int)length, path);
        abx_normalise_path(real);
        const char *target = target_of(real);
        if (target)
            real[used] = '\0';
        if (target && (!target[0] || ++*hops > 8 || !walk(real, target, hops)))
            return false;
    }
    return type_of(real) != 0;
}

static char *fake_realpath(const char *path, char *real)
{
    errno = ENOENT;
    if (path[0] != '/' || !walk(real, path, &(int){0}))
        return NULL;
    return real[0] ? real : memcpy(real, "/", 2);
}

static ssize_t fake_readlink(const char *path, char *target, size_t size)
{
    char folder[PATH_MAX];
    const char *name = strrchr(path, '/');
    const char *found = name && fake_realpath(join(path, "..").text, folder)
                            ? target_of(join(folder, name).text)
                            : NULL;
    if (!found)
        return -1;
    size = strnlen(found, size);
    memcpy(target, found, size);
    return (ssize_t)size;
}

static int fake_stat(const char *path, struct stat *status)
{
    char real[PATH_MAX];
    if (!fake_realpath(path, real))
        return -1;
    *status = (struct stat){.st_mode = real[1] ? type_of(real) : S_IFDIR};
    return 0;
}

/* Every folder lists the one name that matters, whether or not it is there. */
static DIR *fake_open_dir(int dir, const char *path, int flags)
{
    MUST(dir == AT_FDCWD && flags == 0);
    return access(path, F_OK) == 0 ? calloc(1, sizeof(struct dirent)) : NULL;
}

static struct dirent *fake_next_entry(DIR *dir)
{
    struct dirent *entry = (struct dirent *)dir;
    if (entry->d_name[0])
        return NULL;
    memcpy(entry->d_name, "python3.11", sizeof "python3.11");
    return entry;
}

static void fake_read(char *text, size_t size)
{
    (void)snprintf(text, size, "%s", settings_text);
}

static void check_mounts(const struct abx_buffer *mounts)
{
    for (size_t at = 0; at < mounts->length;) {
        const char *host = mounts->data + at;
        const char *guest = host + strlen(host) + 1;
        at += strlen(host) + strlen(guest) + 2;
        MUST(strncmp(host, "/p/v/", 5) == 0 || strncmp(host, "/opt/py/", 8) == 0 ||
             strcmp(host, "/usr/bin/python3") == 0);
        MUST(type_of(host) != 0 && is_normal_path(guest));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    ABX_AUTO_FREE char *program = links[0].target = take_long_text(&input);
    ABX_AUTO_FREE char *share = links[1].target = take_long_text(&input);
    ABX_AUTO_FREE char *settings = take_long_text(&input);
    ABX_CLEANUP(abx_python_free) struct abx_python python = {0};
    sandbox_error err;
    settings_text = settings;
    int status = abx_find_python(&python, "/p/v", &err);
    if (status < 0) {
        check_error(status, &err);
        return 0;
    }
    MUST(strcmp(python.folder, "/p/v/bin") == 0 && program[0] && share);
    check_mounts(&python.mounts);
    return 0;
}
