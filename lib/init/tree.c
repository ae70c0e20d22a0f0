#include "init/tree.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/mounts.h"

#ifndef MNT_DETACH
#define MNT_DETACH 2
#endif

/* Where things are put together that only appear elsewhere. The guest's /dev/shm covers it. */
#define BACKSTAGE "dev/shm"

enum {
    TMP_INDEX = 2
};

/* One filesystem holds them all, so that they share one size. */
static const struct {
    const char *path, *source;
    mode_t mode;
} scratch_folders[ABX_SCRATCH_FOLDERS] = {
    {&ABX_WORKSPACE[1], BACKSTAGE "/workspace", 0755},
    {&ABX_GUEST_HOME[1], BACKSTAGE "/home", 0755},
    [TMP_INDEX] = {"tmp", BACKSTAGE "/tmp", 01777},
    {"var/tmp", BACKSTAGE "/var-tmp", 01777},
    {BACKSTAGE, BACKSTAGE "/shm", 01777},
};

/* Applications and their secrets often live here. */
static const char *const hidden_folders[] = {"usr/src", "usr/local/src", "usr/local/etc"};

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

static int restrict_all(uint64_t attributes)
{
    return abx_change_mounts(AT_FDCWD, AT_RECURSIVE, (struct mount_attr){.attr_set = attributes});
}

/* Stacked on the old root, where no absolute path leads into it, and made the working folder. */
static int make_root(void)
{
    ABX_AUTO_FD old_root = open("/", O_PATH | O_CLOEXEC);
    ABX_AUTO_FD context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
    ABX_TRY(context);
    ABX_TRY(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "0755", 0));
    ABX_TRY(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
    ABX_AUTO_FD root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    ABX_TRY(root);
    ABX_TRY(abx_attach_mounts(root, old_root));
    return fchdir(root);
}

static int cover(const char *source, const char *target)
{
    if (abx_mount(source, target, NULL, MS_BIND, NULL) == 0)
        return 0;
    return errno == ENOENT || errno == EACCES ? 0 : -1; /* out of the guest's reach as it is */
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
    ABX_TRY(abx_write_new(BACKSTAGE "/meminfo", text));
    return cover(BACKSTAGE "/meminfo", "proc/meminfo");
}

static int add_proc(struct abx_tree *tree, const struct abx_limits *limits)
{
    ABX_TRY(abx_mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL));
    /* A copy for the keeper, which stays writable. */
    int proc = (int)syscall(SYS_open_tree, AT_FDCWD, "proc", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    ABX_TRY(tree->windows.fd[ABX_WINDOW_PROC] = proc);
    for (size_t i = 0; i < ABX_COUNT(settings); i++)
        if (abx_write_text_at(proc, settings[i].path, "%s", settings[i].value) < 0 &&
            errno != ENOENT)
            return -1;

    ABX_TRY(mkdir(BACKSTAGE "/empty", 0555));
    for (size_t i = 0; i < ABX_COUNT(masked_files); i++)
        ABX_TRY(cover("dev/null", masked_files[i]));
    for (size_t i = 0; i < ABX_COUNT(masked_folders); i++)
        ABX_TRY(cover(BACKSTAGE "/empty", masked_folders[i]));
    return limits->memory == SANDBOX_UNLIMITED ? 0 : show_own_memory(limits->memory);
}

/* Under an empty folder of its own, in which the caller's mounts can still be placed. */
static int hide(const char *path, size_t number)
{
    char empty[32];
    char place[32];
    ABX_AUTO_FD folder = abx_open_in_root(path, 0); /* it may be an absolute link */
    if (folder < 0)
        return errno == ENOENT || errno == EACCES ? 0 : -1;
    (void)snprintf(empty, sizeof empty, BACKSTAGE "/%zu", number);
    (void)snprintf(place, sizeof place, "/proc/self/fd/%d", folder);
    ABX_TRY(mkdir(empty, 0755));
    return abx_mount(empty, place, NULL, MS_BIND, NULL);
}

static int hide_folders(const struct abx_policy *policy)
{
    for (size_t i = 0; i < ABX_COUNT(hidden_folders); i++)
        ABX_TRY(hide(hidden_folders[i], i + 1));
    return policy->hidden_folder ? hide(policy->text + policy->hidden_folder, 0) : 0;
}

static int mount_memory(const char *path, uint64_t size, mode_t mode)
{
    char options[96];
    /* Empty files take the kernel's memory too. */
    unsigned long long bytes = ABX_MIN(size, UINT64_C(1) << 50);
    (void)snprintf(options, sizeof options, "size=%llu,nr_inodes=%llu,mode=%o", bytes,
                   bytes / 4096 + 1024, mode);
    return abx_mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options);
}

static int add_scratch(struct abx_tree *tree, const struct abx_limits *limits)
{
    ABX_TRY(mount_memory(BACKSTAGE, limits->scratch_size, 0755));
    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++) {
        const char *path = scratch_folders[i].path;
        if (i == TMP_INDEX && limits->tmp_size) {
            ABX_TRY(mount_memory(path, limits->tmp_size, scratch_folders[i].mode));
        } else {
            ABX_TRY(mkdir(scratch_folders[i].source, 0700));
            ABX_TRY(chmod(scratch_folders[i].source, scratch_folders[i].mode));
            ABX_TRY(abx_mount(scratch_folders[i].source, path, NULL, MS_BIND, NULL));
        }
        ABX_TRY(tree->scratch[i] = open(path, O_PATH | O_CLOEXEC));
    }
    tree->windows.fd[ABX_WINDOW_SCRATCH] = tree->scratch[0];
    tree->windows.fd[ABX_WINDOW_TMP] = tree->scratch[TMP_INDEX];
    tree->windows.count = ABX_WINDOW_SHARED_MEMORY;
    int segments = open("proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
    if (segments < 0 && abx_is_shortage(errno)) /* or the watchdog would be blind to them */
        return -1;
    abx_fds_add(&tree->windows, segments);
    return abx_mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                     "newinstance,ptmxmode=0666,mode=0620,max=64");
}

/* The flags are set over whole trees at once, so that they hold for the host's submounts too. */
static int add_read_only_part(struct abx_tree *tree, const struct abx_policy *policy,
                              sandbox_error *err)
{
    if (make_root() < 0)
        return abx_fail_errno(err, "tree", "make the guest's root");
    ABX_TRY(abx_add_system(policy, err));
    if (restrict_all(MOUNT_ATTR_NODEV) < 0)
        return abx_fail_errno(err, "tree", "forbid devices in the guest's tree");
    ABX_TRY(abx_add_devices(err));
    if (add_proc(tree, &policy->limits) < 0)
        return abx_fail_errno(
            err, "proc", "give the guest a /proc, which a container that masks its own forbids");
    if (restrict_all(MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID) < 0 ||
        abx_change_mounts(AT_FDCWD, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY}) < 0)
        return abx_fail_errno(err, "tree", "make the guest's tree read-only");
    return 0;
}

/* Remounting the root's filesystem also covers the empty folders that are bound from it. */
static int move_in(void)
{
    ABX_TRY(abx_mount(NULL, ".", NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL));
    ABX_TRY(syscall(SYS_pivot_root, ".", "."));
    ABX_TRY(syscall(SYS_umount2, ".", MNT_DETACH));
    return chdir(ABX_WORKSPACE);
}

int abx_build_tree(struct abx_tree *tree, const struct abx_blueprint *blueprint, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    ABX_TRY(add_read_only_part(tree, policy, err));
    if (hide_folders(policy) < 0)
        return abx_fail_errno(err, "tree", "hide the host's projects under /usr");
    if (add_scratch(tree, &policy->limits) < 0)
        return abx_fail_errno(err, "scratch_size", "mount the guest's scratch space");
    ABX_TRY(abx_attach_sources(blueprint, err));
    if (move_in() < 0)
        return abx_fail_errno(err, "pivot_root", "move into the guest's tree");
    return 0;
}
