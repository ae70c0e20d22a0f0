#include "init/scratch.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/kernel.h"
#include "base/text.h"
#include "init/proc.h"

enum {
    TMP_INDEX = 2
};

/* One filesystem holds them all, so that they share one size. */
static const struct {
    const char *path, *source;
    mode_t mode;
} scratch_folders[ABX_SCRATCH_FOLDERS] = {
    {&ABX_WORKSPACE[1], ABX_BACKSTAGE "/workspace", 0755},
    {&ABX_GUEST_HOME[1], ABX_BACKSTAGE "/home", 0755},
    [TMP_INDEX] = {"tmp", ABX_BACKSTAGE "/tmp", 01777},
    {"var/tmp", ABX_BACKSTAGE "/var-tmp", 01777},
    {ABX_BACKSTAGE, ABX_BACKSTAGE "/shm", 01777},
};

int abx_mount_memory(const char *path, uint64_t size, mode_t mode)
{
    char options[96];
    /* Empty files take the kernel's memory too. */
    unsigned long long bytes = ABX_MIN(size, UINT64_C(1) << 50);
    (void)snprintf(options, sizeof options, "size=%llu,mode=%o,nr_inodes=%llu", bytes, mode,
                   bytes / 4096 + 1024);
    if (abx_mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options) == 0)
        return 0;
    if (errno != EINVAL)
        return -1;
    *strrchr(options, ',') = '\0'; /* gVisor has no such count; its memory limit bounds them */
    return abx_mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options);
}

static bool is_beneath_mount(const struct abx_policy *policy, const char *folder)
{
    bool beneath = false;
    for (size_t i = policy->image != 0; i < policy->mount_count; i++) {
        const char *place = policy->text + policy->mounts[i].guest + 1;
        beneath |= abx_path_within(folder, place) && strcmp(folder, place) != 0;
    }
    return beneath;
}

int abx_add_scratch(struct abx_tree *tree, const struct abx_policy *policy, bool inner)
{
    const struct abx_limits *limits = &policy->limits;
    bool sized = inner || !abx_is_nested(policy->isolation);
    uint64_t extra = sized ? ABX_SIZE_FILES * (uint64_t)getpagesize() : 0;
    ABX_TRY(abx_mount_memory(ABX_BACKSTAGE, limits->scratch_size + extra, 0755));
    ABX_AUTO_FD stage = open(ABX_BACKSTAGE, O_PATH | O_CLOEXEC);
    ABX_TRY(stage);
    ABX_TRY(sized ? abx_show_own_size(limits) : 0);
    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++) {
        const char *path = scratch_folders[i].path;
        if (inner && is_beneath_mount(policy, path))
            continue;
        if (i == TMP_INDEX && limits->tmp_size) {
            ABX_TRY(abx_mount_memory(path, limits->tmp_size, scratch_folders[i].mode));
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
    return abx_take_fd(&stage);
}

bool abx_is_in_scratch(const char *path)
{
    bool within = false;
    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++)
        within |= abx_path_within(path + 1, scratch_folders[i].path);
    return within;
}
