/*
 * The broker, with the input as a guest's system call, memory and descriptors. The
 * files are a table, and every call that would reach the kernel is a fake.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "bpf.h"
#include "target.h"

enum {
    FIRST_FAKE_FD = 1 << 20,
    LISTENER = FIRST_FAKE_FD - 1,
    MEMORY_START = 16,
    INIT = 2,
    RUNNER = 3,
    CALLER = 7
};

/* What may be done to a file is listed, so that no check shares the broker's reading of paths. */
enum {
    WRITABLE = 1,
    OWN = WRITABLE | 2
};

static const struct file {
    const char *path;
    int rights;
    const char *link; /* if it is empty, the input chooses */
} files[] = {
    {""},
    {"/box"},
    {"/box/w", OWN},
    {"/box/w/file", OWN},
    {"/box/w/any", OWN, ""},
    {"/box/w/in", OWN, "file"},
    {"/box/w/out", OWN, "../../secret"},
    {"/box/wide"},
    {"/data", WRITABLE},
    {"/data/file", WRITABLE},
    {"/data (deleted)"},
    {"/secret"},
    {"/secret/data"},
    {"/secret/back", 0, "/box/w/file"},
    {"/proc"},
    {"/proc/self", 0, "3"},
    {"/proc/3"},
    {"/proc/3/cwd", 0, "/secret"},
    {"/proc/7"},
    {"/proc/7/cwd", 0, ""},
    {"/proc/7/root", 0, "/"},
    {"/proc/7/mem"},
    {"/proc/7/fd"},
    {"/proc/7/fd/3", 0, ""},
    {"/proc/7/fdinfo"},
    {"/proc/7/fdinfo/3"},
    {"/proc/7/status"},
    {"socket:[9]"},
};

enum {
    FILES = sizeof files / sizeof *files,
    SOCKET = FILES - 1
};

static struct world {
    struct seccomp_notif notice;
    struct seccomp_notif_resp answer;
    struct input memory;
    const char *fdinfo;
    int fd_flags; /* what `fdinfo` says, or -1 if it is raw text */
    uint8_t targets[FILES], groups[4];
    int cwd, judged, descriptors;
    int acts, swaps, answers;
    mode_t umask;
    bool withdrawn, validated;
    bool replaced; /* the host has put another folder at /data */
} world;

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

/* ---- Files ---- */

static int find(const char *folder, const char *name, size_t length)
{
    size_t start = strlen(folder);
    for (int i = 1; i < FILES; i++) {
        const char *path = files[i].path;
        if (strlen(path) == start + 1 + length && memcmp(path, folder, start) == 0 &&
            path[start] == '/' && memcmp(path + start + 1, name, length) == 0)
            return i;
    }
    return fail(ENOENT);
}

static int parent_of(int file)
{
    const char *path = files[file].path;
    const char *last = strrchr(path, '/') ?: path;
    return last == path ? 0 : find("", path + 1, (size_t)(last - path - 1));
}

// NOLINTNEXTLINE(misc-no-recursion): no link in the table leads to itself
static int walk(int at, const char *path, bool follow)
{
    at = path[0] == '/' ? 0 : at;
    while (at >= 0 && *(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        int folder = at;
        if (length > 2 || strspn(path, ".") != length)
            at = find(files[at].path, path, length);
        else if (length == 2)
            at = parent_of(at);
        path += length;
        if (at >= 0 && at != folder && files[at].link && (follow || *path))
            at = files[at].link[0] ? walk(folder, files[at].link, true) : world.targets[at] % FILES;
    }
    return at;
}

static int file_of(int fd)
{
    MUST(fd == AT_FDCWD || (fd >= FIRST_FAKE_FD && fd < FIRST_FAKE_FD + FILES));
    return fd == AT_FDCWD ? world.cwd : fd - FIRST_FAKE_FD;
}

/* The guest can change where any other path leads after it has been judged. */
static int pinned_by(const char *path)
{
    static const char prefix[] = "/proc/self/fd/";
    MUST(strncmp(path, prefix, strlen(prefix)) == 0);
    return file_of((int)strtol(path + strlen(prefix), NULL, 10));
}

static int fake_openat(int dir, const char *path, int flags)
{
    int file = path[0] ? walk(file_of(dir), path, !(flags & O_NOFOLLOW)) : fail(ENOENT);
    MUST((flags & O_CLOEXEC) && !(flags & (O_ACCMODE | O_CREAT | O_TRUNC)));
    if (file < 0)
        return -1;
    /* Really opening a file of the guest's choice could block, or wake a device. */
    MUST((flags & O_PATH) || strncmp(files[file].path, "/proc/7/", 8) == 0);
    world.descriptors++;
    return FIRST_FAKE_FD + file;
}

static int fake_close(int fd)
{
    MUST(fd >= FIRST_FAKE_FD && world.descriptors-- > 0);
    return 0;
}

static ssize_t give(void *out, size_t room, const void *data, size_t length)
{
    memcpy(out, data, length < room ? length : room);
    return (ssize_t)(length < room ? length : room);
}

static ssize_t fake_pread(int fd, void *out, size_t size, off_t address)
{
    static const char status[] = "Name:\tUmask:\t0\nUmask:\t0027\n"; /* the guest chose the name */
    MUST(world.validated);
    if (strcmp(files[file_of(fd)].path, "/proc/7/status") == 0)
        return give(out, size, status, strlen(status));
    if (strcmp(files[file_of(fd)].path, "/proc/7/mem") != 0)
        return give(out, size, world.fdinfo, strlen(world.fdinfo));
    size_t at = (size_t)address - MEMORY_START;
    return at < world.memory.size ? give(out, size, world.memory.data + at, world.memory.size - at)
                                  : fail(EIO);
}

static ssize_t fake_readlink(const char *path, char *out, size_t size)
{
    world.judged = pinned_by(path);
    const char *real = world.judged ? files[world.judged].path : "/";
    return give(out, size, real, strlen(real));
}

static int rights_to(int file)
{
    return world.replaced && files[file].rights == WRITABLE ? 0 : files[file].rights;
}

static int fake_lstat(const char *path, struct stat *status)
{
    int file = walk(0, path, false);
    MUST(file >= 0);
    *status = (struct stat){.st_ino = rights_to(file) ? (ino_t)file : 0};
    return 0;
}

static mode_t fake_umask(mode_t mask)
{
    mode_t before = world.umask;
    world.umask = mask;
    return before;
}

static int fake_fchdir(int fd)
{
    world.cwd = file_of(fd);
    return 0;
}

/* ---- The calls that act ---- */

static int act_on(int file, int rights)
{
    MUST(world.validated && (rights_to(file) & rights) == rights);
    world.acts++;
    return 0;
}

static int fake_chmod(const char *path, mode_t mode)
{
    MUST(!(mode & (S_ISUID | S_ISGID)));
    return act_on(pinned_by(path), WRITABLE);
}

static int change_at(int fd, const char *path, int flags)
{
    MUST(!path[0] && flags == AT_EMPTY_PATH);
    return act_on(file_of(fd), WRITABLE);
}

static int fake_socket(int family, int type, int protocol)
{
    MUST(family == AF_UNIX && (type & SOCK_CLOEXEC) && (type & SOCK_NONBLOCK) && protocol == 0);
    world.descriptors++;
    return FIRST_FAKE_FD + SOCKET;
}

static const char *path_in(int fd, const struct sockaddr_un *address, size_t size)
{
    MUST(file_of(fd) == SOCKET && size == sizeof *address && address->sun_family == AF_UNIX);
    MUST(address->sun_path[0] && memchr(address->sun_path, 0, sizeof address->sun_path));
    return address->sun_path;
}

/* Landlock judges the place, but couldn't judge an abstract name or another family. */
static int fake_bind(int fd, const void *address, size_t size)
{
    MUST(world.cwd == walk(0, "/proc/7/cwd", true) && world.umask == 027);
    return walk(world.cwd, path_in(fd, address, size), false) >= 0 ? fail(EADDRINUSE)
                                                                   : act_on(world.cwd, 0);
}

/* Two commands under each of two runners. The helpers share init's group. */
static int group_of(int pid)
{
    return pid < 5 ? INIT : INIT + world.groups[pid - 5] % 8;
}

static int fake_kill(int target, int signal)
{
    bool guest = false;
    for (int pid = 5; pid < 9; pid++)
        guest |= target == pid || target == -group_of(pid);
    MUST(guest && target != -INIT && signal == (int)world.notice.data.args[1]);
    world.acts++;
    return 0;
}

static int check_swap(const struct seccomp_notif_addfd *swap)
{
    MUST(world.acts == 1 && file_of((int)swap->srcfd) == SOCKET && swap->id == world.notice.id);
    MUST(swap->newfd == 3 && !(swap->newfd_flags & ~(uint32_t)O_CLOEXEC));
    MUST(world.fd_flags < 0 || (int)swap->newfd_flags == (world.fd_flags & O_CLOEXEC));
    world.swaps++;
    return 0;
}

static int fake_fcntl(int fd, int command, int flags)
{
    MUST(file_of(fd) == SOCKET && command == F_SETFL && !(flags & ~O_NONBLOCK));
    MUST(world.fd_flags < 0 || flags == (world.fd_flags & O_NONBLOCK));
    return 0;
}

static int fake_ioctl(int fd, unsigned long request, void *argument)
{
    MUST(fd == LISTENER);
    if (request == SECCOMP_IOCTL_NOTIF_ADDFD)
        return check_swap(argument);
    if (request == SECCOMP_IOCTL_NOTIF_ID_VALID) {
        world.validated = !world.withdrawn;
        return world.validated ? 0 : fail(ENOENT);
    }
    if (request == SECCOMP_IOCTL_NOTIF_RECV) {
        *(struct seccomp_notif *)argument = world.notice;
        return 0;
    }
    MUST(request == SECCOMP_IOCTL_NOTIF_SEND && world.answers++ == 0);
    world.answer = *(struct seccomp_notif_resp *)argument;
    return 0;
}

#define open(path, flags) fake_openat(AT_FDCWD, path, flags)
#define openat fake_openat
#define close fake_close
#define pread fake_pread
#define readlink fake_readlink
#define lstat fake_lstat
#define umask(mask) fake_umask(mask)
#define fchdir fake_fchdir
#define chmod fake_chmod
#define fchownat(fd, path, user, group, flags) change_at(fd, path, flags)
#define utimensat(fd, path, times, flags) change_at(fd, path, flags)
#define socket fake_socket
#define bind fake_bind
#define connect(fd, address, size) act_on(pinned_by(path_in(fd, address, size)), OWN)
#define kill fake_kill
#define ioctl fake_ioctl
#define getpid() RUNNER
#define getpgrp() INIT
/* If the broker takes up one of these, it must get a fake before this builds again. */
#pragma GCC poison fchmod fchmodat chown fchown lchown utimes futimens killpg tgkill chdir
#pragma GCC poison setxattr lsetxattr fsetxattr truncate unlink unlinkat sendto
#include "base/file.c"
#define fcntl fake_fcntl
#include "broker/broker.c"
#include "broker/call.c"
#include "broker/metadata.c"
#include "broker/sockets.c"

/* It decides nothing, and no filter here sends it a call. */
int abx_prepare_rename(const struct abx_call *call)
{
    (void)call;
    abort();
}

int abx_processes_read(const struct abx_view *view, struct abx_processes *processes)
{
    static struct abx_process list[6];
    (void)view;
    for (int pid = RUNNER; pid < 9; pid++)
        list[pid - RUNNER] = (struct abx_process){
            .pid = pid, .group = group_of(pid), .branch = RUNNER + (pid + 1) % 2};
    *processes = (struct abx_processes){list, ABX_COUNT(list)};
    return 0;
}

void abx_processes_free(struct abx_processes *processes)
{
    (void)processes;
}

/* ---- Calls ---- */

static void check_answer(int refusal)
{
    int number = world.notice.data.nr;
    bool on_socket = number == SYS_bind || number == SYS_connect;
    bool performed = world.answer.error == 0 && world.answer.flags == 0;
    MUST(world.answers == 1 && world.answer.id == world.notice.id && world.answer.error <= 0);
    MUST(world.acts == performed && world.swaps == (performed && on_socket));
    MUST(!refusal || world.answer.error == -refusal);
    /* Another thread could change what a pointer leads to, so only calls without one may go on. */
    MUST(!world.answer.flags || number == SYS_kill || number == SYS_setsid ||
         number == SYS_setpgid);
    /* The control: a broker that refused everything would pass the rest. */
    int needed = on_socket ? OWN : WRITABLE;
    if ((rights_to(world.judged) & needed) == needed)
        MUST(performed || world.answer.error == -EFAULT);
}

static void serve(bool explain)
{
    char own[] = "/box/w";
    char data[] = "/data";
    const struct abx_place places[] = {
        {own, 0, (ino_t)walk(0, own, false)}, {data, 0, (ino_t)walk(0, data, false)}, {0}};
    const struct abx_broker broker = {
        .filter = {.in_place = true, .explain = explain},
        .view = {.proc = FIRST_FAKE_FD + walk(0, "/proc", true), .init = INIT},
        .writable = places,
        .sockets = own,
    };
    struct abx_calls refused = {0};
    struct abx_calls expected = {0};
    unsigned number = (unsigned)world.notice.data.nr;
    int refusal = errno_in(intended(&broker.filter, &world.notice.data));
    int cwd = world.cwd = walk(0, "/proc/self/cwd", true);
    abx_broker_serve(&broker, LISTENER, &refused);
    check_answer(refusal);
    MUST(world.descriptors == 0 && world.cwd == cwd && world.umask == 0);
    /* No fake gives either of these, so they are the broker's own. */
    bool denied = refusal || world.answer.error == -EPERM || world.answer.error == -EACCES;
    if (explain && denied && number < ABX_CALL_NUMBERS && number != SYS_clone3)
        expected.bits[number / 8] = (uint8_t)(1U << number % 8);
    MUST(memcmp(&refused, &expected, sizeof refused) == 0);
}

/* By place in a list, so that a seed means the same on every architecture. */
static int take_call_number(struct input *input)
{
    static const int numbers[] = {
        SYS_fchmod, SYS_fchmodat, SYS_fchmodat2, SYS_fchown, SYS_fchownat, SYS_utimensat,
        SYS_bind,   SYS_connect,  SYS_kill,      SYS_setsid, SYS_setpgid,  SYS_clone3,
#ifdef SYS_chmod
        SYS_chmod,  SYS_chown,    SYS_lchown,
#endif
    };
    size_t choice = take_byte(input);
    return choice < ABX_COUNT(numbers) ? numbers[choice] : (int)take_number(input);
}

/* The caller's memory is a long text and then the rest of the input. */
static void make_call(struct input *input)
{
    static uint8_t memory[8 * PATH_MAX];
    char sound[64];
    uint8_t kind = take_byte(input);
    world.withdrawn = kind & 1;
    world.replaced = kind & 16;
    world.notice = (struct seccomp_notif){.id = 99, .pid = CALLER};
    world.notice.data.nr = take_call_number(input);
    take_call(input, &world.notice.data);
    for (int i = 0; i < FILES; i++)
        world.targets[i] = files[i].link && !files[i].link[0] ? take_byte(input) : 0;
    if (world.notice.data.nr == SYS_kill)
        take_bytes(input, world.groups, sizeof world.groups);

    ABX_AUTO_FREE char *raw = kind & 2 ? take_text(input) : NULL;
    world.fd_flags = raw ? -1 : (int)(take_number(input) & INT_MAX);
    (void)snprintf(sound, sizeof sound, "pos:\t0\nflags:\t0%o\nmnt_id:\t9\n",
                   (unsigned)world.fd_flags);
    world.fdinfo = raw ?: sound;
    ABX_AUTO_FREE char *text = take_long_text(input);
    size_t length = (size_t)give(memory, sizeof memory, text, strlen(text) + !(kind & 4));
    length += (size_t)give(memory + length, sizeof memory - length, input->data, input->size);
    world.memory = (struct input){memory, length};
    serve(kind & 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    world = (struct world){0};
    make_call(&input);
    return 0;
}
