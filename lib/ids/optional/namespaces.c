#include "ids/optional/namespaces.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/kernel.h"
#include "ids/ids.h"

#define MOST_PIDS 4194304U

static int make_namespace(const struct abx_maps *maps)
{
    pid_t parent = getpid();
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    ABX_TRY(child);
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }

    char path[40];
    int length = snprintf(path, sizeof path, "/proc/%d", (int)child);
    bool mapped = abx_write_maps(AT_FDCWD, path, maps) == 0;
    (void)snprintf(path + length, sizeof path - (size_t)length, "/ns/user");
    int namespace = mapped ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    int errnum = errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    errno = errnum;
    return namespace;
}

int abx_mapping_namespace(const struct abx_ids *inside, const struct abx_ids *outside)
{
    struct abx_maps maps = {0};
    abx_add_range(&maps, inside, outside, 1);
    return make_namespace(&maps);
}

/* Root has a place there, since a process with none can't make a namespace. The template takes the
 * ids that pid 0 would have. */
int abx_pool_namespace(struct abx_ids *own)
{
    const struct abx_ids caller = {geteuid(), getegid(), false};
    struct abx_maps maps = {0};
    ABX_TRY(abx_choose_ids(own, NULL) < 0 ? -1 : 0);
    if (own->unique) {
        own->gid = own->uid -= (uid_t)getpid();
        const struct abx_ids first = {own->uid + 1, own->gid + 1, true};
        abx_add_range(&maps, &first, &first, MOST_PIDS);
    }
    if (own->uid != caller.uid)
        abx_add_range(&maps, &caller, &caller, 1);
    abx_add_range(&maps, &abx_inner_ids, own, 1);
    return make_namespace(&maps);
}
