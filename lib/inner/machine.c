#include "inner/machine.h"

#include <fnmatch.h>
#include <linux/random.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "wire/machine.h"

/* The monitor does everything as one user, so one attachment serves all of the guest's. */
#define SHARED "trans=virtio,version=9p2000.L,msize=512000,access=any"

enum {
    TRUNK_PATIENCE_MS = 30000
};

struct mount_step {
    const char *source, *target, *type;
    unsigned long flags;
    const char *options;
};

/* Only the root is moved into. The rest stays beneath it, where no path leads. With
 * cache=none, a file couldn't be mapped shared, as SQLite needs. */
static const struct mount_step outer_mounts[] = {
    {"devtmpfs", "/devices", "devtmpfs", MS_NOSUID | MS_NOEXEC, NULL},
    {ABX_SHARE_CLOCK, "/clock", "9p", MS_NOSUID | MS_NODEV | MS_NOEXEC, SHARED},
    {ABX_SHARE_LIVE, "/live", "9p", MS_NOSUID | MS_NODEV, SHARED ",cache=mmap"},
    {ABX_SHARE_ROOT, "/tree", "9p", MS_RDONLY | MS_NOSUID | MS_NODEV, SHARED ",cache=loose"},
};

static const struct mount_step inner_mounts[] = {
    {"proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL},
    {"sysfs", "/sys", "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL},
    {"tmpfs", "/dev", "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=0755,size=64k"},
    {"devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0620,max=64"},
};

static const struct {
    const char *path;
    unsigned major, minor;
} devices[] = {
    {"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
    {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0},
};

static const struct {
    const char *path, *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

static int complain(const char *step, const char *object)
{
    (void)dprintf(STDERR_FILENO, "%s %s: %s\n", step, object, abx_errno_text(errno));
    tcdrain(STDERR_FILENO); /* the machine is about to end */
    return -1;
}

/* The RAM disk is memory, so each file goes once it has been used. */
static int load_drivers(void)
{
    for (size_t i = 0;; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "/" ABX_BOOT_DRIVER, i);
        ABX_AUTO_FD driver = open(name, O_RDONLY | O_CLOEXEC);
        if (driver < 0 && errno == ENOENT)
            return 0;
        if (driver < 0 || syscall(SYS_finit_module, driver, "", 0) < 0 || unlink(name) < 0)
            return complain("load the kernel's", name + 1);
    }
}

static int mount_each(const struct mount_step *steps, size_t count)
{
    for (const struct mount_step *step = steps; step < steps + count; step++) {
        if (access(step->target, F_OK) < 0 && mkdir(step->target, 0755) < 0)
            return complain("make", step->target);
        if (abx_mount(step->source, step->target, step->type, step->flags, step->options) < 0)
            return complain("mount", step->target);
    }
    return 0;
}

/* Machines that boot alike have little else to tell them apart. */
static int seed_randomness(void)
{
    struct {
        int bits, size;
        char bytes[ABX_BOOT_SEED_SIZE];
    } seed = {ABX_BOOT_SEED_SIZE * 8, ABX_BOOT_SEED_SIZE};
    ABX_AUTO_FD file = open("/" ABX_BOOT_SEED, O_RDONLY | O_CLOEXEC);
    ABX_AUTO_FD pool = open("/devices/urandom", O_WRONLY | O_CLOEXEC);
    if (file < 0 || pool < 0 || read(file, seed.bytes, sizeof seed.bytes) != sizeof seed.bytes ||
        ioctl(pool, RNDADDENTROPY, &seed) < 0 || ioctl(pool, RNDRESEEDCRNG) < 0)
        return -1;
    return unlink("/" ABX_BOOT_SEED);
}

/* An emulated clock chip tells only whole seconds, and make would find shared files from the
 * future. */
static int set_clock(void)
{
    struct stat stamped;
    ABX_TRY(utimensat(AT_FDCWD, "/clock", NULL, 0));
    ABX_TRY(stat("/clock", &stamped));
    return clock_settime(CLOCK_REALTIME, &stamped.st_mtim);
}

/* The machine has one port. Until the monitor has said that it is connected, it reads as ended. */
static int open_connected_port(void)
{
    ABX_AUTO_DIR *folder = abx_open_dir_at(AT_FDCWD, "/devices", 0);
    for (struct dirent *entry; folder && (entry = abx_next_entry(folder));) {
        if (fnmatch("vport*p*", entry->d_name, 0) != 0)
            continue;
        ABX_AUTO_FD port = openat(dirfd(folder), entry->d_name, O_RDWR | O_CLOEXEC);
        struct pollfd state = {port, POLLOUT, 0};
        if (port >= 0 && poll(&state, 1, 0) == 1 && state.revents == POLLOUT)
            return abx_take_fd(&port);
    }
    return -1;
}

static int open_trunk(void)
{
    for (int waited = 0; waited < TRUNK_PATIENCE_MS; waited += 2) {
        int port = open_connected_port();
        if (port >= 0)
            return port;
        poll(NULL, 0, 2);
    }
    errno = ETIMEDOUT;
    return -1;
}

/* pivot_root refuses to leave a RAM disk. */
static int move_in(void)
{
    ABX_TRY(chdir("/tree"));
    ABX_TRY(abx_mount(".", "/", NULL, MS_MOVE, NULL));
    return chroot(".");
}

static int furnish_dev(void)
{
    for (size_t i = 0; i < ABX_COUNT(devices); i++) {
        ABX_TRY(mknod(devices[i].path, S_IFCHR, makedev(devices[i].major, devices[i].minor)));
        ABX_TRY(chmod(devices[i].path, 0666));
    }
    for (size_t i = 0; i < ABX_COUNT(links); i++)
        ABX_TRY(symlink(links[i].target, links[i].path));
    return mkdir("/dev/shm", 0755);
}

int abx_boot_machine(struct abx_machine *machine)
{
    ABX_TRY(load_drivers());
    ABX_TRY(mount_each(outer_mounts, ABX_COUNT(outer_mounts)));
    if (seed_randomness() < 0)
        return complain("seed", "the random numbers");
    if (set_clock() < 0)
        return complain("set", "the clock");
    ABX_AUTO_FD trunk = open_trunk();
    if (trunk < 0)
        return complain("open", "the port to the host");
    ABX_AUTO_FD live_root = open("/live", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (live_root < 0 || move_in() < 0)
        return complain("move into", "the guest's tree");
    ABX_TRY(mount_each(inner_mounts, ABX_COUNT(inner_mounts)));
    if (furnish_dev() < 0)
        return complain("furnish", "/dev");
    *machine = (struct abx_machine){abx_take_fd(&live_root), abx_take_fd(&trunk)};
    return 0;
}
