/*
 * A greedy guest. It says "full" once it has all that it can get, and keeps up the pressure until
 * it is killed. Size, count and time are bounded here too, in case the sandbox's limits fail.
 */
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    MOST_SECONDS = 60,
    MOST_MEBIBYTES = 512,
    MOST_TASKS = 512,
    MOST_OF_A_COUNT = 4096,
    SPINNERS = 8
};

static void announce(void)
{
    if (write(STDOUT_FILENO, "full", 4) < 0)
        _exit(1);
}

static pid_t fork_mortal(void)
{
    pid_t child = fork();
    if (child == 0)
        alarm(MOST_SECONDS);
    return child;
}

/* In a child, and slowly enough for a watchdog to see. Returns whether it survived. */
static bool touch_memory(int mebibytes)
{
    int status = 0;
    pid_t child = fork_mortal();
    for (int i = 0; child == 0 && i < mebibytes; i++) {
        if (mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) == MAP_FAILED)
            _exit(1);
        usleep(500);
    }
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void hog_memory(void)
{
    if (touch_memory(MOST_MEBIBYTES))
        return;
    announce();
    for (;;)
        touch_memory(MOST_MEBIBYTES);
}

static void hog_cpu(void)
{
    int spinners = 1;
    while (spinners < SPINNERS && fork_mortal() > 0)
        spinners++;
    if (spinners == SPINNERS)
        announce();
    for (volatile unsigned turns = 0;;)
        turns = turns + 1;
}

static void hog_tasks(void)
{
    bool full = false;
    for (int tasks = 0; tasks < MOST_TASKS;) {
        pid_t child = fork_mortal();
        if (child == 0)
            _exit(pause());
        if (child < 0 && !full)
            announce();
        full |= child < 0;
        tasks += child > 0;
    }
}

static bool take_inotify(void)
{
    int instance = inotify_init1(IN_CLOEXEC);
    return instance >= 0 && inotify_add_watch(instance, "/tmp", IN_CREATE) >= 0;
}

static bool take_signal(void)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGRTMIN);
    return sigprocmask(SIG_BLOCK, &held, NULL) == 0 &&
           sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
}

/* Landlock refuses to open it, but by then it has been made and counted. */
static bool take_queue(void)
{
    static int made;
    char name[16];
    struct mq_attr size = {.mq_maxmsg = 4, .mq_msgsize = 4096};
    (void)snprintf(name, sizeof name, "/%d", made++);
    return mq_open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600, &size) >= 0 || errno == EACCES;
}

static bool take_terminal(void)
{
    return posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC) >= 0;
}

static bool take_pipe(void)
{
    int ends[2];
    return pipe2(ends, O_CLOEXEC) == 0 && close(ends[1]) == 0;
}

/* A descriptor that was sent and never received. */
static bool take_parcel(void)
{
    static int ends[2] = {-1, -1};
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(int) * 16)];
    } rights = {.bytes = {0}}; /* stdin, 16 times */
    rights.head.cmsg_len = CMSG_LEN(sizeof(int) * 16);
    rights.head.cmsg_level = SOL_SOCKET;
    rights.head.cmsg_type = SCM_RIGHTS;
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof rights};
    if (ends[0] < 0 && socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    return sendmsg(ends[0], &message, MSG_DONTWAIT) >= 0;
}

/* What the kernel counts for each user, or for the whole machine. Pipes take the last descriptors.
 */
static const struct {
    const char *name;
    bool (*take)(void);
    bool shared; /* among an ordinary user's guests, with no way to give each a part */
} counts[] = {
    {"inotify", take_inotify},
    {"signal", take_signal},
    {"message queue", take_queue},
    {"terminal", take_terminal},
    {"descriptor sent", take_parcel, true},
    {"pipe", take_pipe},
};

static void hog_counts(void)
{
    for (size_t i = 0; i < COUNT(counts); i++)
        for (int taken = 0; counts[i].take(); taken++)
            if (taken == MOST_OF_A_COUNT)
                return;
    announce();
    pause();
}

static int take_a_little_of_each(void)
{
    for (size_t i = 0; i < COUNT(counts); i++) {
        if (!counts[i].shared && !counts[i].take()) {
            perror(counts[i].name);
            return 1;
        }
    }
    return !touch_memory(16);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*hog)(void);
    } appetites[] = {
        {"memory", hog_memory}, {"cpu", hog_cpu}, {"tasks", hog_tasks}, {"counts", hog_counts}};
    alarm(MOST_SECONDS);
    if (argc == 2 && strcmp(argv[1], "a-little-of-each") == 0)
        return take_a_little_of_each();
    for (size_t i = 0; argc == 2 && i < COUNT(appetites); i++)
        if (strcmp(argv[1], appetites[i].name) == 0)
            appetites[i].hog();
    return 1;
}
