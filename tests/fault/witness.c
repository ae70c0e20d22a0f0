/*
 * The guest of the fault tests. It prints what confines it, in words that are the same from one
 * sound sandbox to the next, and copies stdin to stderr. Its argument names the host's namespaces.
 * With none, it and a child wait to be killed.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "machine.h"

static void show_lines(const char *path, const char *const *beginnings)
{
    char line[4096];
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *traced = strstr(line, "0::/agentbox-"); /* beside v1, the tracer's cgroup shows */
        if (traced)
            memcpy(traced, "0::/agentbox\n", sizeof "0::/agentbox\n");
        for (const char *const *beginning = beginnings; *beginning; beginning++)
            if (strncmp(line, *beginning, strlen(*beginning)) == 0)
                printf("%s: %s", path, line);
    }
    if (file)
        (void)fclose(file);
}

/* Under gVisor, one from 100000 on marks the runner. */
static void show_groups(void)
{
    gid_t groups[64];
    int count = getgroups(COUNT(groups), groups);
    for (int i = 0; i < count; i++)
        printf("group %u\n", groups[i] < 100000 ? groups[i] : 100000);
}

static void show_namespaces(const char *hosts)
{
    for (const char *const *kind = ARGV("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"); *kind;
         kind++) {
        char path[32];
        char name[64] = "";
        (void)snprintf(path, sizeof path, "/proc/self/ns/%s", *kind);
        bool own = readlink(path, name, sizeof name - 1) > 0 && !strstr(hosts, name);
        printf("namespace %s: %s\n", *kind, own ? "own" : "the host's");
    }
}

static void show_limits(void)
{
    for (unsigned resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit = {0};
        getrlimit(resource, &limit);
        unsigned long step = resource == RLIMIT_NPROC ? 16 : 1; /* each runner adds one */
        if (resource == RLIMIT_NPROC && limit.rlim_max > 1024 && limit.rlim_max < 16384)
            step = 16384; /* it may count all of the machine's */
        printf("rlimit %u: %lu %lu\n", resource, limit.rlim_cur / step * step,
               limit.rlim_max / step * step);
    }
}

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* A read-only filesystem is so whatever its mount says. */
static void show_mounts(void)
{
    char line[4096];
    char point[256];
    char flags[256];
    char type[32];
    char access[3];
    static char shown[128][600];
    size_t count = 0;
    FILE *file = fopen("/proc/self/mountinfo", "re");
    while (file && count < COUNT(shown) && fgets(line, sizeof line, file))
        if (sscanf(line, "%*s %*s %*s %*s %255s %255s", point, flags) == 2 &&
            sscanf(strstr(line, " - ") ?: "", " - %31s %*s %2s", type, access) == 2)
            (void)snprintf(shown[count++], sizeof *shown, "mount %s: %.2s%s %s %s%s", point,
                           strcmp(access, "ro") == 0 ? access : flags, flags + 2, type, access,
                           strstr(line, " shared:") || strstr(line, " master:") ? " propagating"
                                                                                : "");
    if (file)
        (void)fclose(file);
    qsort(shown, count, sizeof *shown, by_text); /* a spare makes them in another order */
    for (size_t i = 0; i < count; i++) /* once each, since a mold's /proc lies under the guest's */
        if (i == 0 || strcmp(shown[i], shown[i - 1]) != 0)
            puts(shown[i]);
}

/* What can be learnt without /proc, which the landlock level closes. */
static void show_attempts(void)
{
    struct __user_cap_data_struct sets[2] = {{0}};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets);
    printf("capabilities %x %x, no_new_privs %d, seccomp %d, groups %d, root %d\n",
           sets[0].permitted, sets[1].permitted, prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
           prctl(PR_GET_SECCOMP, 0, 0, 0, 0), getgroups(0, NULL), getuid() == 0);
    printf("can list /proc: %d\n", opendir("/proc") != NULL);
    printf("can list /usr/local/src: %d\n", opendir("/usr/local/src") != NULL);
    printf("can make a TCP socket: %d\n", socket(AF_INET, SOCK_STREAM, 0) >= 0);
    printf("can listen for calls: %d\n", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                                 SECCOMP_FILTER_FLAG_NEW_LISTENER, NULL) < 0 &&
                                             errno == EFAULT);
}

static void show_folder(const char *path)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++)
        printf("%s has %s\n", path, entries[i]->d_name);
}

/* The kernel stacks 16 rulesets at most, so the room that is left shows those in force. */
static void show_landlock(void)
{
    uint64_t handled = LANDLOCK_ACCESS_FS_MAKE_BLOCK;
    long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    int room = 0;
    while (room < 100 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
        room++;
    printf("room for Landlock rulesets: %d\n", room);
}

int main(int argc, char **argv)
{
    static const char *const files[] = {
        "/proc/self/cgroup",
        "/proc/self/setgroups",
        "/proc/sys/kernel/hostname",
        "/proc/sys/user/max_user_namespaces",
        "/proc/sys/user/max_inotify_instances",
        "/proc/sys/user/max_inotify_watches",
    };
    static char buffer[32 << 10];
    char input[256];
    if (argc == 1)
        return fork() < 0 || sleep(60);
    if (setvbuf(stdout, buffer, _IOFBF, sizeof buffer) != 0)
        return 2;
    show_groups();
    show_lines("/proc/self/status",
               ARGV("Uid", "Gid", "Cap", "NoNewPrivs", "Seccomp", "SigBlk", "SigIgn"));
    for (size_t i = 0; i < COUNT(files); i++)
        show_lines(files[i], ARGV(""));
    show_namespaces(argv[1]);
    show_limits();
    show_mounts();
    show_attempts();
    show_folder("/proc/self/fd");
    show_folder("/etc");
    printf("the root is writable: %d\n", access("/", W_OK) == 0);
    (void)snprintf(input, sizeof input, "/proc/%d/environ", getppid());
    printf("its runner can be read: %d\n", open(input, O_RDONLY | O_CLOEXEC) >= 0);
    show_landlock();

    size_t length = fread(input, 1, sizeof input, stdin);
    return fwrite(input, 1, length, stderr) != length || fflush(stdout) != 0;
}
