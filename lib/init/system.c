#include "init/system.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "runner/cpus.h"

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
    "dev/shm",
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
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
};

static const struct {
    const char *path, *target;
} links[] = {
    {"dev/fd", "/proc/self/fd"},       {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"}, {"dev/stderr", "/proc/self/fd/2"},
    {"dev/ptmx", "pts/ptmx"},          {"etc/mtab", "/proc/self/mounts"},
};

/*
 * What the guest gets of the host, where the host has it. The settings of pip, npm, git, Maven and
 * the like are left out on purpose: they hold tokens.
 */
static const char *const host_parts[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/os-release",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/matplotlibrc",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
};

/* Folders in /etc whose names carry a version. A JVM doesn't start without its own. */
static const char *const versioned_parts[] = {"java", "java-*", "java[0-9]*"};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

int abx_write_new(const char *path, const char *text)
{
    ABX_AUTO_FD file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file < 0 ? -1 : abx_write_all(file, text, strlen(text));
}

/* Programs that size their thread pools by this file see the sandbox's CPUs, not the host's. */
static int write_cpu_list(const struct abx_limits *limits)
{
    char text[32] = "0\n";
    int count = abx_cpu_count(limits);
    if (count > 1)
        (void)snprintf(text, sizeof text, "0-%d\n", count - 1);
    return abx_write_new("sys/devices/system/cpu/online", text);
}

static int lay_out(const struct abx_limits *limits)
{
    for (size_t i = 0; i < ABX_COUNT(folders); i++)
        ABX_TRY(mkdir(folders[i], 0755));
    for (size_t i = 0; i < ABX_COUNT(files); i++)
        ABX_TRY(abx_write_new(files[i].path, files[i].text));
    for (size_t i = 0; i < ABX_COUNT(links); i++)
        ABX_TRY(symlink(links[i].target, links[i].path));
    return write_cpu_list(limits);
}

static int bind_new(const char *source, const char *target, bool folder)
{
    ABX_TRY(folder ? mkdir(target, 0755) : mknod(target, S_IFREG | 0644, 0));
    return abx_mount(source, target, NULL, MS_BIND | MS_REC, NULL);
}

static void make_parents(const char *path)
{
    char parent[PATH_MAX];
    const char *slash = strchr(path, '/'); /* the first is there already */
    while (slash && (slash = strchr(slash + 1, '/'))) {
        (void)snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0755);
    }
}

/* A link is copied, never followed: it might lead anywhere on the host. */
static int add_host_part(const char *path)
{
    char target[PATH_MAX];
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES ? 0 : -1;
    make_parents(path + 1);
    if (!S_ISLNK(status.st_mode))
        return bind_new(path, path + 1, S_ISDIR(status.st_mode));
    ssize_t length = readlink(path, target, sizeof target - 1);
    ABX_TRY(length);
    target[length] = '\0';
    return symlink(target, path + 1);
}

static int add_versioned_parts(sandbox_error *err)
{
    ABX_AUTO_DIR *listing = abx_open_dir_at(AT_FDCWD, "/etc", 0);
    for (struct dirent *entry; listing && (entry = abx_next_entry(listing));) {
        for (size_t i = 0; i < ABX_COUNT(versioned_parts); i++) {
            char path[NAME_MAX + 8];
            if (entry->d_name[0] != versioned_parts[i][0] ||
                fnmatch(versioned_parts[i], entry->d_name, 0) != 0)
                continue;
            (void)snprintf(path, sizeof path, "/etc/%s", entry->d_name);
            if (add_host_part(path) < 0)
                return abx_fail_errno(err, "tree", "show the guest %s", path);
        }
    }
    return abx_is_shortage(errno) ? abx_fail_errno(err, "tree", "list the host's /etc") : 0;
}

static int link_python(const char *program)
{
    ABX_TRY(mkdir(&ABX_PYTHON_LINKS[1], 0755));
    ABX_TRY(symlink(program, &(ABX_PYTHON_LINKS "/python")[1]));
    return symlink(program, &(ABX_PYTHON_LINKS "/python3")[1]);
}

int abx_add_system(const struct abx_policy *policy, sandbox_error *err)
{
    if (lay_out(&policy->limits) < 0 ||
        (policy->python && link_python(policy->text + policy->python) < 0))
        return abx_fail_errno(err, "tree", "lay out the guest's root");
    for (size_t i = 0; i < ABX_COUNT(host_parts); i++)
        if (add_host_part(host_parts[i]) < 0)
            return abx_fail_errno(err, "tree", "show the guest %s", host_parts[i]);
    return add_versioned_parts(err);
}

int abx_add_devices(sandbox_error *err)
{
    for (size_t i = 0; i < ABX_COUNT(devices); i++)
        if (bind_new(devices[i], devices[i] + 1, false) < 0)
            return abx_fail_errno(err, "tree", "show the guest %s", devices[i]);
    return 0;
}
