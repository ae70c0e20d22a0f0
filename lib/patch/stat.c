/*
 * Preloaded into a guest's programs where gVisor refuses AT_NO_AUTOMOUNT, as Debian 12's does, and
 * so would fail every `ls` and `stat`. It has no automounts, so the flag can go. This links no C
 * library: `syscall` is that of whichever the guest has.
 */
#include <linux/fcntl.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))

long syscall(long number, ...);
EXPORTED int statx(int folder, const char *path, int flags, unsigned mask, void *status);
EXPORTED int fstatat(int folder, const char *path, void *status, int flags);
EXPORTED int fstatat64(int folder, const char *path, void *status, int flags)
    __attribute__((alias("fstatat")));

int statx(int folder, const char *path, int flags, unsigned mask, void *status)
{
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int folder, const char *path, void *status, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}
