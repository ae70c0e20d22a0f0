#include "gauge/tmpfs.h"

#include <sys/vfs.h>

enum {
    BYTES_PER_INODE = 1024
};

static uint64_t used_in(int scratch)
{
    struct statfs space;
    if (fstatfs(scratch, &space) < 0)
        return 0;
    return (space.f_blocks - space.f_bfree) * (uint64_t)space.f_bsize +
           (space.f_files - space.f_ffree) * BYTES_PER_INODE;
}

static bool is_full(int scratch)
{
    struct statfs space;
    return fstatfs(scratch, &space) == 0 && ((space.f_blocks > 0 && space.f_bfree == 0) ||
                                             (space.f_files > 0 && space.f_ffree == 0));
}

uint64_t abx_tmpfs_used(const int *windows, const struct abx_limits *limits)
{
    return used_in(windows[ABX_WINDOW_SCRATCH]) +
           (limits->tmp_size ? used_in(windows[ABX_WINDOW_TMP]) : 0);
}

uint64_t abx_tmpfs_limits_hit(const int *windows, const struct abx_limits *limits)
{
    bool tmp = limits->tmp_size && is_full(windows[ABX_WINDOW_TMP]);
    return (is_full(windows[ABX_WINDOW_SCRATCH]) ? SANDBOX_LIMIT_SCRATCH_SIZE : 0) |
           (tmp ? SANDBOX_LIMIT_TMP_SIZE : 0);
}
