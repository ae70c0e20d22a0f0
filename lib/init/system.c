#include "init/system.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/host_parts.h"

#define TEXT(value) #value
#define ID(value) TEXT(value)
#define GUEST_ID ID(ABX_GUEST_ID)

/* With a full name and a host name that has a domain, git can commit before it is configured. */
#define GUEST_ACCOUNT                                                                              \
    ABX_GUEST_USER ":x:" GUEST_ID ":" GUEST_ID ":Agent:" ABX_GUEST_HOME ":/bin/sh\n"
#define HOST_NAMES ABX_HOST_NAME ".localdomain " ABX_HOST_NAME

static const char *const folders[] = {
    "dev",
    "dev/pts",
    ABX_BACKSTAGE,
    (ABX_BACKSTAGE "/empty"),
    "etc",
    "home",
    ("home/" ABX_GUEST_USER),
    "proc",
    "tmp",
    "var",
    "var/tmp",
    "workspace",
    "sys",
    "sys/devices",
    "sys/devices/system",
    "sys/devices/system/cpu",
};

static const struct {
    const char *path, *text;
} files[] = {
    {"etc/passwd", "root:x:0:0:root:/root:/usr/sbin/nologin\n" GUEST_ACCOUNT
                   "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"},
    {"etc/group", "root:x:0:\n" ABX_GUEST_USER ":x:" GUEST_ID ":\nnogroup:x:65534:\n"},
    {"etc/hosts", "127.0.0.1 localhost\n127.0.1.1 " HOST_NAMES "\n::1 localhost\n"},
    {"etc/hostname", ABX_HOST_NAME "\n"},
    {"etc/resolv.conf", "nameserver 127.0.0.1\n"},
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
};

static const struct {
    const char *path, *target;
} links[] = {
    {"dev/fd", "/proc/self/fd"},
    {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"},
    {"dev/stderr", "/proc/self/fd/2"},
    {"dev/ptmx", "pts/ptmx"},
    {"etc/mtab", "/proc/self/mounts"},
#ifdef __aarch64__ /* where the cpuinfo library, and so PyTorch, can't start without them */
    {"sys/devices/system/cpu/possible", "online"},
    {"sys/devices/system/cpu/present", "online"},
#endif
};

int abx_write_new(const char *path, const char *text)
{
    ABX_AUTO_FD file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file < 0 ? -1 : abx_write_all(file, text, strlen(text));
}

static int lay_out(void)
{
    for (size_t i = 0; i < ABX_COUNT(folders); i++)
        ABX_TRY(mkdir(folders[i], 0755));
    for (size_t i = 0; i < ABX_COUNT(files); i++)
        ABX_TRY(abx_write_new(files[i].path, files[i].text));
    for (size_t i = 0; i < ABX_COUNT(links); i++)
        ABX_TRY(symlink(links[i].target, links[i].path));
    return mknod(ABX_CPU_LIST, S_IFREG | 0644, 0);
}

int abx_bind_new(const char *source, const char *target, bool folder)
{
    ABX_TRY(folder ? mkdir(target, 0755) : mknod(target, S_IFREG | 0644, 0));
    return abx_mount(source, target, NULL, MS_BIND | MS_REC, NULL);
}

/* A link is copied, never followed: it might lead anywhere on the host. */
static int add_host_part(const char *path, void *unused)
{
    (void)unused;
    char target[PATH_MAX];
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : -1;
    (void)snprintf(target, sizeof target, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (target[0] && strchr(target + 1, '/')) /* the first folder is there already */
        abx_make_folders(target + 1, 0755);
    if (!S_ISLNK(status.st_mode))
        return abx_bind_new(path, path + 1, S_ISDIR(status.st_mode));
    ssize_t length = readlink(path, target, sizeof target - 1);
    ABX_TRY(length);
    target[length] = '\0';
    return symlink(target, path + 1);
}

int abx_add_system(bool bare, sandbox_error *err)
{
    if (lay_out() < 0)
        return abx_fail_errno(err, "tree", "lay out the guest's root");
    return bare ? 0 : abx_each_host_part(add_host_part, NULL, err);
}

int abx_add_devices(sandbox_error *err)
{
    for (const char *const *device = abx_devices; *device; device++)
        if (abx_bind_new(*device, *device + 1, false) < 0)
            return abx_fail_errno(err, "tree", "show the guest %s", *device);
    return 0;
}

int abx_start_network(sandbox_error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    ABX_AUTO_FD handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0 ||
        sethostname(ABX_HOST_NAME, strlen(ABX_HOST_NAME)) < 0 || setdomainname("", 0) < 0)
        return abx_fail_errno(err, "network", "set up the guest's loopback and name");
    return 0;
}
