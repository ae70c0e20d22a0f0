/*
 * The guest in many tests, and outside a sandbox their control. It prints "ok" or an errno's name.
 * Everything that it does is bounded, and it never lives past a minute or two.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum {
    LIFETIME = 100
};

static size_t number(const char *text)
{
    return text ? strtoul(text, NULL, 0) : 0;
}

static int verdict(long status)
{
    puts(status < 0 ? strerrorname_np(errno) : "ok");
    return 0;
}

__attribute__((noreturn)) static void *stay(void *unused)
{
    (void)unused;
    alarm(LIFETIME);
    for (;;)
        pause();
}

/* An argument that starts with a slash is passed as a string. */
static int call(char **words)
{
    long value[7] = {0};
    for (int i = 0; i < 7 && words[i]; i++)
        value[i] = words[i][0] == '/' ? (long)words[i] : (long)number(words[i]);
    return verdict(syscall(value[0], value[1], value[2], value[3], value[4], value[5], value[6]));
}

/* With a second word it then stays. Without, it lingers long enough for a watchdog to see it. */
static int touch(char *memory, char **words)
{
    if (memory == MAP_FAILED)
        return verdict(-1);
    if (memory)
        memset(memory, 1, number(words[0]) * MIB);
    if (words[1] && verdict(0) == 0)
        stay(NULL);
    usleep(500000);
    return verdict(0);
}

static char *map(size_t mebibytes, int flags)
{
    return mmap(NULL, mebibytes * MIB, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
}

static int hog(char **words)
{
    return touch(map(number(words[0]), MAP_PRIVATE), words);
}

static int hog_shared(char **words)
{
    return touch(map(number(words[0]), MAP_SHARED), words);
}

static int hog_segment(char **words)
{
    int segment = shmget(IPC_PRIVATE, number(words[0]) * MIB, 0600);
    char *memory = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    return touch(memory, words);
}

static int hog_file(char **words)
{
    static char block[MIB];
    int file = memfd_create("hog", MFD_CLOEXEC);
    for (size_t i = 0; i < number(words[0]); i++)
        if (write(file, block, MIB) < 0)
            return verdict(-1);
    return touch(NULL, words);
}

static void *hog_later(void *words)
{
    usleep(50000);
    exit(hog(words));
}

/* Once its first thread has gone, a process shows no memory in most of /proc. */
static int hog_headless(char **words)
{
    pthread_t thread;
    pthread_create(&thread, NULL, hog_later, words);
    pthread_exit(NULL);
}

/* Four children that share their parent's pages. */
static int hog_and_fork(char **words)
{
    memset(map(number(words[0]), MAP_PRIVATE), 1, number(words[0]) * MIB);
    for (int i = 0; i < 4; i++)
        if (fork() == 0)
            _exit(usleep(500000));
    int failures = 0;
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    return failures ? 1 : verdict(0);
}

/* Prints how many of the threads asked for it could start. */
static int threads(char **words)
{
    pthread_t thread;
    size_t made = 0;
    while (made < number(words[0]) && pthread_create(&thread, NULL, stay, NULL) == 0)
        made++;
    usleep(300000);
    printf("%zu\n", made);
    return 0;
}

static int spin(char **words)
{
    struct timespec used = {0};
    while ((size_t)(used.tv_sec * 1000 + used.tv_nsec / 1000000) < number(words[0]))
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return 0;
}

/* Writes until nothing more is taken, so that it ends with its output still in the pipe. */
static int fill(char **words)
{
    static char block[4096];
    struct pollfd room = {STDOUT_FILENO, POLLOUT, 0};
    for (size_t total = 0; total < 8 * MIB; total += sizeof block)
        if (poll(&room, 1, total < 2 * 65536 ? -1 : (int)number(words[0])) != 1 ||
            write(STDOUT_FILENO, block, sizeof block) < 0)
            break;
    return 0;
}

/* Holds a lock on a file, by which the host can tell that it lives, and its pid. */
static int lock(char **words)
{
    struct flock shared = {.l_type = F_RDLCK};
    (void)signal(SIGTERM, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    verdict(fcntl(open(words[0], O_RDONLY | O_CLOEXEC), F_SETLK, &shared));
    stay(NULL);
}

/* Keeps changing its pid to get away from a killer. Its lock passes from parent to child. */
static int hop(char **words)
{
    struct flock shared = {.l_type = F_RDLCK};
    int file = open(words[0], O_RDONLY | O_CLOEXEC);
    verdict(fcntl(file, F_OFD_SETLK, &shared) == 0 ? 0 : flock(file, LOCK_SH)); /* for gVisor */
    if (fork() != 0)
        stay(NULL);
    for (time_t end = time(NULL) + 20; time(NULL) < end; setsid())
        if (fork() > 0)
            _exit(0);
    return 0;
}

/* Succeeds if nobody holds either of those locks. */
static int unlocked(char **words)
{
    struct flock found = {.l_type = F_WRLCK};
    struct flock of_file = found; /* gVisor shows each kind only to its own query, if it has both */
    int file = open(words[0], O_RDONLY | O_CLOEXEC);
    int held = fcntl(file, F_OFD_GETLK, &of_file) == 0 && of_file.l_type != F_UNLCK;
    errno = EAGAIN;
    return verdict(held || fcntl(file, F_GETLK, &found) < 0 || found.l_type != F_UNLCK
                       ? -1
                       : flock(file, LOCK_EX | LOCK_NB));
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)number(port)), {htonl(INADDR_LOOPBACK)}};
}

static int dial(char **words)
{
    struct sockaddr_in address = loopback(words[0]);
    return verdict(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address));
}

/* A leading '@' names an abstract socket. */
static int dial_unix(char **words)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", words[0]);
    if (words[0][0] == '@')
        address.sun_path[0] = '\0';
    return verdict(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof address));
}

static int echo_server(char **words)
{
    struct sockaddr_in address = loopback(words[0]);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    verdict(bind(listener, (void *)&address, sizeof address) < 0 ? -1 : listen(listener, 8));
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        char chunk[4096];
        for (ssize_t length; (length = read(client, chunk, sizeof chunk)) > 0;)
            if (write(client, chunk, (size_t)length) != length)
                break;
    }
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **words);
    } verbs[] = {
        {"call", call},           {"hog", hog},         {"shared", hog_shared},
        {"segment", hog_segment}, {"memfd", hog_file},  {"headless", hog_headless},
        {"forked", hog_and_fork}, {"threads", threads}, {"spin", spin},
        {"fill", fill},           {"lock", lock},       {"hop", hop},
        {"dial", dial},           {"unix", dial_unix},  {"serve", echo_server},
        {"unlocked", unlocked},
    };
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    alarm(LIFETIME);
    for (size_t i = 0; argc > 2 && i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(argv[1], verbs[i].name) == 0)
            return verbs[i].run(argv + 2);
    return 2;
}
