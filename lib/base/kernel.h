/* System calls that not every supported C library wraps. Failure is -1 with errno set. */
#pragma once

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/mount.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static inline int abx_pidfd_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* `process` is a pidfd, or a process's folder in /proc. */
static inline int abx_pidfd_kill(int process, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, process, signal, NULL, 0);
}

/* gVisor takes a number past INT32_MAX for a negative one. */
static inline int abx_close_range(unsigned first, unsigned last)
{
    return (int)syscall(SYS_close_range, first, last < INT32_MAX ? last : INT32_MAX, 0);
}

static inline int abx_mount(const char *source, const char *target, const char *type,
                            unsigned long flags, const char *options)
{
    return (int)syscall(SYS_mount, source, target, type, flags, options);
}

/* A copy of the mounts at and beneath `fd`, attached nowhere. */
static inline int abx_clone_mounts(int fd)
{
    unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE;
    return (int)syscall(SYS_open_tree, fd, "", flags);
}

static inline int abx_set_mount_option(int context, const char *name, const char *value)
{
    return (int)syscall(SYS_fsconfig, context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                        name, value, 0);
}

/* Makes the filesystem that `context` describes, and returns a mount of it, attached nowhere. */
static inline int abx_make_mount(int context, unsigned attributes)
{
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

static inline int abx_attach_mounts(int mounts, int target)
{
    return (int)syscall(SYS_move_mount, mounts, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static inline int abx_change_mounts(int fd, unsigned flags, struct mount_attr change)
{
    return (int)syscall(SYS_mount_setattr, fd, "", flags | AT_EMPTY_PATH, &change, sizeof change);
}

/* The calling thread's effective capabilities, one bit each. */
static inline uint64_t abx_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{0}};
    syscall(SYS_capget, &header, sets);
    return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}
