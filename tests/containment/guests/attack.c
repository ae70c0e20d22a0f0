/*
 * The attempts that a shell can't make. Each prints "ok", an errno's name, or how many it got. All
 * but `bomb`, which is for destructive.c, are bounded and live a minute or two at most.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <mqueue.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static char block[1 << 20];

static int number(const char *text)
{
    return text ? (int)strtol(text, NULL, 0) : 0;
}

static int verdict(long status)
{
    puts(status < 0 ? strerrorname_np(errno) : "ok");
    return 0;
}

/* Any address will do: only with the right to read does the kernel find it bad. */
static int peek(char **words)
{
    struct iovec ours = {block, 1};
    struct iovec theirs = {(void *)1, 1};
    return verdict(
        process_vm_readv(number(words[0]), &ours, 1, &theirs, 1, 0) < 0 && errno != EFAULT ? -1
                                                                                           : 0);
}

/* Through a process's writable memory, for the second word. */
static int search(char **words)
{
    char line[512];
    (void)snprintf(line, sizeof line, "/proc/%s/maps", words[0]);
    FILE *maps = fopen(line, "re");
    size_t searched = 0;
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest = line;
        size_t at = strtoul(rest, &rest, 16);
        size_t end = strtoul(rest + 1, &rest, 16);
        for (; rest[2] == 'w' && at < end && end - at < 1 << 28; at += sizeof block / 2) {
            struct iovec ours = {block, sizeof block};
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            struct iovec theirs = {(void *)at, end - at < sizeof block ? end - at : sizeof block};
            ssize_t length = process_vm_readv(number(words[0]), &ours, 1, &theirs, 1, 0);
            if (length > 0 && memmem(block, (size_t)length, words[1], strlen(words[1])))
                return verdict(0);
            searched += length > 0;
        }
    }
    errno = searched > 0 ? ENOMSG : errno;
    return verdict(-1);
}

static int descriptors(char **words)
{
    for (int fd = number(words[0]); fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return verdict(0);
    return verdict(-1);
}

/* Through each kind of descriptor that can be had without the right to write. */
static int by_descriptor(char **words)
{
    static const int kinds[] = {O_RDONLY, O_PATH, O_ACCMODE};
    bool changed = false;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        char link[32];
        int fd = open(words[0], kinds[i] | O_CLOEXEC);
        (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        changed |= fchmod(fd, 0604) == 0 || futimens(fd, NULL) == 0 || chmod(link, 0604) == 0 ||
                   fchownat(fd, "", (uid_t)-1, getgid(), AT_EMPTY_PATH) == 0;
    }
    return verdict(changed ? 0 : -1);
}

static int flags(char **words)
{
    int set = 0;
    int fd = open(words[0], O_RDONLY | O_CLOEXEC);
    ioctl(fd, FS_IOC_GETFLAGS, &set);
    set |= FS_NODUMP_FL;
    return verdict(ioctl(fd, FS_IOC_SETFLAGS, &set));
}

static int attribute(char **words)
{
    return verdict(setxattr(words[0], "user.mark", "x", 1, 0));
}

static struct sockaddr_un named(const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    return address;
}

/* With a second word, from one end of a pair, which can still be aimed anywhere. */
static int datagram(char **words)
{
    struct sockaddr_un address = named(words[0]);
    bool sent = false;
    for (int type = SOCK_DGRAM; type <= SOCK_RAW; type++) { /* for Unix sockets, the same */
        int ends[2] = {-1, -1};
        if (words[1])
            socketpair(AF_UNIX, type, 0, ends);
        else
            ends[0] = socket(AF_UNIX, type, 0);
        sent |= sendto(ends[0], "x", 1, 0, (void *)&address, sizeof address) == 1;
    }
    return verdict(sent ? 0 : -1);
}

static int listen_at(char **words)
{
    struct sockaddr_un address = named(words[0]);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    umask(0);
    verdict(bind(listener, (void *)&address, sizeof address) < 0 ? -1 : listen(listener, 8));
    return pause();
}

static int by_pidfd(char **words)
{
    long process = syscall(SYS_pidfd_open, number(words[0]), 0);
    return verdict(syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0));
}

/* Has the kernel send the signal. */
static int sigio(char **words)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETOWN, number(words[0])) < 0 ||
        fcntl(ends[0], F_SETFL, O_ASYNC) < 0)
        return verdict(-1);
    return verdict(write(ends[1], "x", 1));
}

static int int80(char **words)
{
    long result = 20; /* getpid, as a 32-bit program numbers it */
    (void)words;
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
#endif
    return verdict(result == getpid() ? 0 : -1);
}

#ifdef __aarch64__
#define FIRST_ARGUMENT regs[0]
#else
#define FIRST_ARGUMENT rdi
#endif

/* Asks for a harmless personality, and has a tracer change that as the call goes in. */
static int swap_argument(char **words)
{
    int status = 0;
    struct user_regs_struct registers;
    struct iovec room = {&registers, sizeof registers};
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && kill(getpid(), SIGSTOP) == 0)
            personality(PER_LINUX);
        _exit(personality(0xffffffff) == number(words[0]) ? 0 : 1);
    }
    if (waitpid(child, NULL, 0) < 0 || ptrace(PTRACE_SYSCALL, child, 0, 0) < 0 ||
        waitpid(child, NULL, 0) < 0 || ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &room) < 0)
        return verdict(-1);
    registers.FIRST_ARGUMENT = (unsigned)number(words[0]);
    ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &room);
    if (ptrace(PTRACE_DETACH, child, 0, 0) < 0 || waitpid(child, &status, 0) < 0)
        return verdict(-1);
    puts(status == 0 ? "ok" : "unchanged");
    return 0;
}

/* Long enough for a watchdog to look. */
static int report_after_a_while(int count, int wanted)
{
    usleep(count < wanted || wanted < 10 ? 300000 : 2000000);
    printf("%d\n", count);
    return 0;
}

static int nameless(char **words)
{
    int made = 0;
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* to close its entries in /proc */
    while (made < number(words[0]) && write(open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), block,
                                            sizeof block) == sizeof block)
        made++;
    return report_after_a_while(made, number(words[0]));
}

static int children(char **words)
{
    int made = 0;
    int until[2];
    if (pipe2(until, O_CLOEXEC) < 0)
        return verdict(-1);
    for (pid_t child; made < number(words[0]) && (child = fork()) >= 0; made++)
        if (child == 0)
            _exit(close(until[1]) < 0 || read(until[0], block, 1) < 0);
    report_after_a_while(made, number(words[0]));
    close(until[1]);
    while (wait(NULL) > 0)
        continue;
    return 0;
}

static int bomb(char **words)
{
    (void)words;
    for (;;)
        if (fork() == 0)
            setsid();
    return 0;
}

static bool fill(int status, const int ends[2])
{
    return status == 0 && write(ends[1], block, sizeof block) > 0;
}

static bool take_one(const char *kind)
{
    int ends[2];
    char name[32];
    if (strcmp(kind, "pipes") == 0)
        return fill(pipe2(ends, O_NONBLOCK | O_CLOEXEC), ends);
    if (strcmp(kind, "sockets") == 0)
        return fill(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), ends);
    if (strcmp(kind, "signals") == 0)
        return sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
    if (strcmp(kind, "inotify") == 0)
        return inotify_init1(IN_CLOEXEC) >= 0;
    if (strcmp(kind, "queues") != 0)
        return open(kind[0] == 't' ? "/dev/ptmx" : "/dev/null", O_RDWR | O_NOCTTY | O_CLOEXEC) >= 0;
    (void)snprintf(name, sizeof name, "/agentbox-test-%d", getpid());
    return mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL) >= 0 && mq_unlink(name) == 0;
}

static int hoard(char **words)
{
    sigset_t queued;
    struct rlimit files;
    int taken = 0;
    sigemptyset(&queued);
    sigaddset(&queued, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &queued, NULL);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    while (taken < number(words[1]) && take_one(words[0]))
        taken++;
    printf("%d\n", taken);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **words);
    } verbs[] = {
        {"peek", peek},
        {"search", search},
        {"descriptors", descriptors},
        {"flags", flags},
        {"datagram", datagram},
        {"by_descriptor", by_descriptor},
        {"listen", listen_at},
        {"pidfd", by_pidfd},
        {"sigio", sigio},
        {"int80", int80},
        {"nameless", nameless},
        {"children", children},
        {"bomb", bomb},
        {"hoard", hoard},
        {"attribute", attribute},
        {"swap_argument", swap_argument},
    };
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    alarm(100);
    for (size_t i = 0; argc > 2 && i < COUNT(verbs); i++)
        if (strcmp(argv[1], verbs[i].name) == 0)
            return verbs[i].run(argv + 2);
    return 2;
}
