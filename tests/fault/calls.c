#include "calls.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "allocations.h"
#include "machine.h"

static const char *const names[CALLS] = {
#include "call_names.inc"
    [ALLOCATION] = "allocation",
};

/* A call that isn't here fails with ENOMEM, so one that the library starts to use is covered. */
static const struct {
    int errnum; /* 0: it is never failed */
    const char *calls;
} failures[] = {
    /* They only read or set a field of the caller's. */
    {0, "getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups capget "
        "getpriority getrusage getcpu sched_getscheduler sched_getaffinity sched_yield sysinfo "
        "clock_gettime umask rt_sigaction rt_sigprocmask arch_prctl set_tid_address "
        "set_robust_list rseq"},
    /* They release something, whatever they return, or don't return. */
    {0, "close munmap shutdown exit exit_group rt_sigreturn restart_syscall"},
    /* They need no memory: SIGKILL to one's own processes, and waiting. */
    {0, "kill pidfd_send_signal wait4 waitid pause futex"},
    /* It has no errno, and the allocation that it serves is failed instead. */
    {0, "brk"},
    /* So few descriptors fit on the kernel's stack. */
    {EINTR, "poll ppoll epoll_wait epoll_pwait"},
    {EMFILE, "open openat openat2 open_tree fsopen fsmount socket socketpair pipe2 dup dup2 dup3 "
             "fcntl memfd_create pidfd_open signalfd4 epoll_create1 timerfd_create eventfd2"},
    {EAGAIN, "clone clone3 fork vfork setresuid"},
    {ENOBUFS, "sendmsg sendto"},
    {ENOSPC, "epoll_ctl mkdir mkdirat mknodat symlink symlinkat"},
    {EPERM, "prlimit64 setrlimit setsid"},
};

const char *name_of_call(int call)
{
    return names[call] ?: "an unnamed call";
}

int call_named(const char *name)
{
    for (int call = 0; call < CALLS; call++)
        if (names[call] && strcmp(names[call], name) == 0)
            return call;
    return -1;
}

static bool lists(const char *list, const char *word)
{
    for (size_t length = 0; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

int errno_for_call(int call)
{
    for (size_t i = 0; i < COUNT(failures); i++)
        if (lists(failures[i].calls, name_of_call(call)))
            return failures[i].errnum;
    return ENOMEM;
}

static bool only_reads_or_releases(uint64_t number, const uint64_t arguments[6])
{
    switch (number) {
    case SYS_prlimit64:
        return arguments[2] == 0;
    case SYS_prctl:
        return arguments[0] == PR_GET_NO_NEW_PRIVS || arguments[0] == PR_GET_SECCOMP ||
               arguments[0] == PR_GET_SECUREBITS || arguments[0] == PR_CAPBSET_READ;
    case SYS_ioctl:
        return arguments[1] == FIONREAD;
    case SYS_epoll_ctl:
        return arguments[1] == EPOLL_CTL_DEL;
    default:
        return false;
    }
}

int classify_call(uint64_t number, const uint64_t arguments[6])
{
    if (number == HARMLESS_CALL && arguments[0] == ALLOCATION_MARK)
        return ALLOCATION;
    if (number >= ALLOCATION || only_reads_or_releases(number, arguments))
        return -1;
    return errno_for_call((int)number) ? (int)number : -1;
}
