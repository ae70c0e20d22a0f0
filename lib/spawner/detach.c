#include "spawner/detach.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "wire/messages.h"

/* Ignored signals survive exec. The raw call also reaches the two that glibc keeps for itself. */
static void reset_signals(void)
{
    static const uint64_t default_action[4];
    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
}

/* exec gave back any rights that the host had only set aside. */
static int keep_only_effective_rights(uint64_t capabilities)
{
    ABX_TRY(setresgid(getegid(), getegid(), getegid()));
    ABX_TRY(setresuid(geteuid(), geteuid(), geteuid()));

    capabilities &= abx_capabilities();
    uint32_t low = (uint32_t)capabilities;
    uint32_t high = (uint32_t)(capabilities >> 32);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{low, low, 0}, {high, high, 0}};
    ABX_TRY(syscall(SYS_capset, &header, sets));

    /* Otherwise an ordinary user couldn't write the id maps of its own children. */
    return prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

static int raise_descriptor_limit(void)
{
    struct rlimit limit;
    ABX_TRY(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit);
}

/*
 * The thread that happened to come first may be pinned, or be real-time and so beyond any quota.
 * Every later sandbox would inherit that.
 */
static int schedule_ordinarily(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0) /* the host's main thread's */
        sched_setaffinity(0, sizeof cpus, &cpus);
    int policy = sched_getscheduler(0);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        ABX_TRY(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}));
    return getpriority(PRIO_PROCESS, 0) < 0 ? setpriority(PRIO_PROCESS, 0, 0) : 0;
}

int abx_detach(int *kept, uint64_t capabilities)
{
    /* First, so that a Ctrl-C meant for the host's terminal group doesn't reach us. */
    ABX_TRY(setsid());
    ABX_TRY(schedule_ordinarily());
    pid_t child = fork();
    ABX_TRY(child);
    if (child > 0)
        _exit(0);

    reset_signals();
    umask(022);
    ABX_TRY(chdir("/"));
    if (*kept < ABX_LINK_FD)
        ABX_TRY(*kept = fcntl(*kept, F_DUPFD_CLOEXEC, ABX_LINK_FD));
    ABX_TRY(abx_close_standard_streams());
    ABX_TRY(raise_descriptor_limit());
    return keep_only_effective_rights(capabilities);
}
