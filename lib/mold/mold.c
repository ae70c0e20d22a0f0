#include "mold/mold.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "ids/ids.h"
#include "init/tree.h"

#define NOBODY 65534

/* Root builds it with a stranger's view of the host, as its guests would. */
static int make(int socket, const struct abx_ids *own, bool mapped)
{
    struct abx_fds namespaces = {.count = own->uid == 0 ? 1 : 2};
    ABX_TRY(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
    ABX_TRY(abx_close_others(&socket, 1));
    ABX_TRY(namespaces.fd[0] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    ABX_TRY(namespaces.fd[1] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC));
    if (!mapped)
        ABX_TRY(abx_map_ids(AT_FDCWD, "/proc/self", &abx_inner_ids, own));
    if (own->uid == 0) {
        ABX_TRY(syscall(SYS_setgroups, 0, NULL));
        setfsgid(NOBODY);
        setfsuid(NOBODY);
    }
    ABX_TRY(abx_build_mold());
    return abx_send_note(socket, ABX_READY, &namespaces, 0);
}

static pid_t clone_maker(int socket, const struct abx_ids *own, bool mapped)
{
    long flags = CLONE_NEWNS | CLONE_NEWPID | (mapped ? 0 : CLONE_NEWUSER) | SIGCHLD;
    pid_t child = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (child == 0) {
        make(socket, own, mapped);
        _exit(0);
    }
    return child;
}

pid_t abx_mold_order(int *socket, int users)
{
    const struct abx_ids own = {geteuid(), getegid(), false};
    ABX_AUTO_FD theirs = -1;
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, socket, &theirs));
    if (users < 0 || own.uid == 0)
        return clone_maker(theirs, &own, own.uid == 0);
    pid_t child = fork();
    if (child == 0) {
        if (setns(users, CLONE_NEWUSER) == 0 && clone_maker(theirs, &own, true) > 0)
            wait(NULL);
        _exit(0);
    }
    return child;
}

void abx_mold_drop(int *socket, struct abx_mold *mold)
{
    abx_close(socket);
    abx_close(&mold->mounts);
    abx_close(&mold->users);
}

void abx_mold_collect(int *socket, struct abx_mold *mold)
{
    struct abx_fds namespaces = {0};
    if (abx_expect_note(*socket, ABX_READY, &namespaces) == 0)
        *mold = (struct abx_mold){namespaces.fd[0], namespaces.count > 1 ? namespaces.fd[1] : -1};
    abx_close(socket);
}

/* A file that is bound, such as the loader's cache, is replaced by a rename, which touches its
 * folder. */
static bool have_folders_changed(void)
{
    static const char *const folders[] = {"/", "/etc", "/etc/ssl", "/usr", "/usr/local"};
    static struct timespec before[ABX_COUNT(folders)];
    bool changed = false;
    for (size_t i = 0; i < ABX_COUNT(folders); i++) {
        struct stat status = {0};
        stat(folders[i], &status);
        changed |= memcmp(&before[i], &status.st_ctim, sizeof before[i]) != 0;
        before[i] = status.st_ctim;
    }
    return changed;
}

/* A line that only seems to be of one costs no more than a new mold. */
static bool list_system_mounts(struct abx_buffer *lines)
{
    static const char *const marks[] = {" /usr", " /etc", " /bin", " /sbin", " /lib"};
    ABX_AUTO_FILE *mounts = fopen("/proc/self/mountinfo", "re");
    ABX_AUTO_FREE char *line = NULL;
    size_t size = 0;
    bool whole = mounts;
    for (ssize_t length; whole && (length = getline(&line, &size, mounts)) > 0;)
        for (size_t i = 0; i < ABX_COUNT(marks); i++)
            whole &= !strstr(line, marks[i]) || abx_buffer_add(lines, line, (size_t)length);
    return whole && feof(mounts) && abx_buffer_add(lines, "", 1);
}

static bool have_system_mounts_changed(void)
{
    static struct abx_buffer before;
    struct abx_buffer now = {0};
    if (!list_system_mounts(&now))
        abx_buffer_free(&now);
    bool same = now.data && before.data && strcmp(now.data, before.data) == 0;
    abx_buffer_free(&before);
    before = now;
    return !same;
}

/* A child opens the list anew, since whoever polls a shared one takes the news from the other. */
enum abx_change abx_host_change(void)
{
    static int mounts = -1;
    static pid_t watcher;
    if (watcher != getpid())
        abx_close(&mounts);
    watcher = getpid();
    bool remounted = mounts < 0 || abx_poll_one(mounts, POLLPRI, 0) != 0;
    if (mounts < 0)
        mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    bool system = have_folders_changed();
    system |= remounted && have_system_mounts_changed();
    return system ? ABX_SYSTEM : remounted ? ABX_OTHER_MOUNTS : ABX_NO_CHANGE;
}
