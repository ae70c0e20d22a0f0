#include "init/proc.h"

#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "runner/cpus.h"

/* What any user may read in /proc, and that tells of the host's kernel, keys and hardware. */
static const char *const masked_files[] = {
    "proc/cmdline",   "proc/config.gz", "proc/interrupts",    "proc/kallsyms",
    "proc/key-users", "proc/keys",      "proc/latency_stats", "proc/modules",
};
static const char *const masked_folders[] = {"proc/acpi", "proc/asound", "proc/bus", "proc/fs",
                                             "proc/scsi"};

/* The kernel charges the first three to the caller's user too, so one guest could use them up. */
static const struct {
    const char *path, *value;
} settings[] = {
    {"sys/user/max_inotify_instances", "16"},
    {"sys/user/max_inotify_watches", "16384"},
    {"sys/user/max_user_namespaces", "0"},
    {"sys/net/ipv4/ip_unprivileged_port_start", "0"},
};

static int cover(const char *source, const char *target)
{
    if (abx_mount(source, target, NULL, MS_BIND, NULL) == 0)
        return 0;
    return errno == ENOENT || errno == EACCES ? 0 : -1; /* out of the guest's reach as it is */
}

/* The kernel refuses one that would keep access times in another way than the host's. */
int abx_mount_new_proc(void)
{
    struct statvfs host;
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
    if (abx_mount("proc", "proc", "proc", flags, NULL) == 0)
        return 0;
    ABX_TRY(errno == EPERM ? statvfs("/proc", &host) : -1);
    flags |= (host.f_flag & ST_NOATIME ? MS_NOATIME : 0) |
             (host.f_flag & ST_NODIRATIME ? MS_NODIRATIME : 0) |
             (host.f_flag & (ST_NOATIME | ST_RELATIME) ? 0 : MS_STRICTATIME);
    return abx_mount("proc", "proc", "proc", flags, NULL);
}

/*
 * The kernel gives no new /proc where the host's has parts covered, as in a container. Then the
 * host's is bound instead, for the helpers and for links such as /dev/stdout. walls.c keeps
 * commands from reading it.
 */
static int mount_proc(struct abx_tree *tree)
{
    tree->own_proc = abx_mount_new_proc() == 0;
    if (!tree->own_proc) {
        ABX_TRY(errno == EPERM ? abx_mount("/proc", "proc", NULL, MS_BIND | MS_REC, NULL) : -1);
        return tree->windows.fd[ABX_WINDOW_PROC] = open("proc", O_PATH | O_CLOEXEC);
    }
    /* A copy for the keeper, which stays writable. */
    int proc = (int)syscall(SYS_open_tree, AT_FDCWD, "proc", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    ABX_TRY(tree->windows.fd[ABX_WINDOW_PROC] = proc);
    for (size_t i = 0; i < ABX_COUNT(settings); i++)
        if (abx_write_text_at(proc, settings[i].path, "%s", settings[i].value) < 0 &&
            errno != ENOENT)
            return -1;
    return 0;
}

int abx_add_proc(struct abx_tree *tree)
{
    ABX_TRY(mount_proc(tree));
    for (size_t i = 0; i < ABX_COUNT(masked_files); i++)
        ABX_TRY(cover("dev/null", masked_files[i]));
    for (size_t i = 0; i < ABX_COUNT(masked_folders); i++)
        ABX_TRY(cover(ABX_BACKSTAGE "/empty", masked_folders[i]));
    struct mount_attr fixed = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    return (int)syscall(SYS_mount_setattr, AT_FDCWD, "proc", AT_RECURSIVE, &fixed, sizeof fixed);
}

/* The kernel mounts a new /proc only where one is in full view. */
int abx_add_open_proc(struct abx_tree *tree, int user_namespaces)
{
    ABX_TRY(mount_proc(tree));
    return tree->own_proc ? abx_write_text_at(tree->windows.fd[ABX_WINDOW_PROC],
                                              "sys/user/max_user_namespaces", "%d", user_namespaces)
                          : 0;
}

static int show(const char *source, const char *text, const char *target)
{
    struct mount_attr fixed = {.attr_set = MOUNT_ATTR_RDONLY};
    ABX_TRY(abx_write_new(source, text));
    ABX_TRY(abx_mount(source, target, NULL, MS_BIND, NULL));
    /* gVisor lacks the call. A guest that rewrites the file there misleads only itself. */
    return syscall(SYS_mount_setattr, AT_FDCWD, target, 0, &fixed, sizeof fixed) < 0 &&
                   errno != ENOSYS
               ? -1
               : 0;
}

/* Node sizes its heap by this file, and would otherwise not collect garbage until it was killed. */
static int show_own_memory(uint64_t limit)
{
    char text[512];
    struct sysinfo host;
    ABX_TRY(sysinfo(&host));
    unsigned long long size = ABX_MIN(limit, (uint64_t)host.totalram * host.mem_unit) / 1024;
    (void)snprintf(text, sizeof text,
                   "MemTotal: %llu kB\nMemFree: %llu kB\nMemAvailable: %llu kB\nBuffers: 0 kB\n"
                   "Cached: 0 kB\nSwapCached: 0 kB\nActive: 0 kB\nInactive: 0 kB\nSwapTotal: 0 kB\n"
                   "SwapFree: 0 kB\nShmem: 0 kB\nSlab: 0 kB\nSReclaimable: 0 kB\n",
                   size, size, size);
    return show(ABX_BACKSTAGE "/meminfo", text, "proc/meminfo");
}

/* Programs that size their thread pools by this file see the sandbox's CPUs, not the host's. */
static int show_own_cpus(const struct abx_limits *limits)
{
    char text[32] = "0\n";
    int count = abx_cpu_count(limits);
    if (count > 1)
        (void)snprintf(text, sizeof text, "0-%d\n", count - 1);
    return show(ABX_BACKSTAGE "/online", text, ABX_CPU_LIST);
}

int abx_show_own_size(const struct abx_limits *limits)
{
    ABX_TRY(show_own_cpus(limits));
    return limits->memory == SANDBOX_UNLIMITED ? 0 : show_own_memory(limits->memory);
}
