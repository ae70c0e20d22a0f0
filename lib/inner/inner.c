#include "inner/inner.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/file.h"
#include "init/optional/listeners.h"
#include "init/serve.h"
#include "wire/machine.h"

#define MOST_OPEN_FILES (1U << 20)

static struct abx_policy policy;

static int read_exactly(int trunk, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        errno = EPIPE;
        ssize_t length = read(trunk, (char *)data + done, size - done);
        if (length <= 0)
            return -1;
        done += (size_t)length;
    }
    return 0;
}

/* It is the first thing on the trunk, before any frame. */
static int read_policy(int trunk)
{
    ABX_TRY(read_exactly(trunk, &policy, offsetof(struct abx_policy, text)));
    return read_exactly(trunk, policy.text, ABX_MIN(policy.text_length, sizeof policy.text));
}

/* Commands lower these to the policy's. */
static int settle(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    umask(022);
    setsid(); /* which fails if it has one already */
    ABX_TRY(sigprocmask(SIG_SETMASK, &child, NULL));
    ABX_TRY(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_OPEN_FILES, MOST_OPEN_FILES}));
    ABX_TRY(setrlimit(RLIMIT_NPROC, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}));
    return prctl(PR_SET_NAME, "init", 0, 0, 0);
}

/* The kernel must neither starve init and the bridge, nor take them when memory is short. */
static int tune_machine(sandbox_error *err)
{
    ABX_TRY(abx_start_network(err));
    if (setpriority(PRIO_PROCESS, 0, PRIO_MIN) < 0 ||
        abx_write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "-1000") < 0 ||
        abx_write_text_at(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1") < 0 ||
        abx_write_text_at(AT_FDCWD, "/proc/sys/kernel/threads-max", "4194304") < 0 ||
        abx_write_text_at(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0)
        return abx_fail_errno(err, "init", "tune the machine's kernel");
    return 0;
}

static pid_t fork_bridge(bool gvisor, int trunk, int *channel, struct abx_fds *listeners)
{
    ABX_AUTO_FD theirs = -1;
    ABX_TRY(abx_socket_pair(SOCK_SEQPACKET, channel, &theirs));
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    struct abx_fds kept = *listeners;
    abx_fds_add(&kept, trunk);
    abx_fds_add(&kept, theirs);
    prctl(PR_SET_NAME, "bridge", 0, 0, 0);
    if (abx_close_others(kept.fd, kept.count) == 0 && abx_take_bridges_ids(gvisor, theirs) == 0 &&
        abx_close_standard_streams() == 0)
        abx_run_gateway(trunk, theirs, listeners);
    _exit(0);
}

static int set_up(bool gvisor, struct abx_regime *regime, struct abx_deputy *deputy, int *channel,
                  sandbox_error *err)
{
    struct abx_machine machine = {-1, -1};
    struct abx_tree tree = {0};
    ABX_AUTO_FDS listeners = {0};
    if (!gvisor && abx_boot_machine(&machine) < 0)
        _exit(1);
    ABX_AUTO_FD trunk = gvisor ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : machine.trunk;
    ABX_AUTO_FD live = gvisor ? open(ABX_GVISOR_LIVE, O_PATH | O_CLOEXEC) : machine.live_root;
    ABX_AUTO_FD fixed = gvisor ? open(ABX_GVISOR_FIXED, O_PATH | O_CLOEXEC) : -1;
    if (read_policy(trunk) < 0 || settle() < 0 || abx_open_gauges() < 0)
        return abx_fail_errno(err, "init", "begin in the guest's kernel");
    ABX_TRY(gvisor ? 0 : tune_machine(err));
    ABX_TRY(abx_furnish_kernel(&tree, &policy, live, fixed, err));
    ABX_TRY(abx_make_listeners(&policy, true, &listeners, err));

    for (size_t i = 0; i < policy.mount_count; i++)
        regime->broker.filter.host_writable |= policy.mounts[i].writable;
    regime->broker.filter.renames = policy.cow_count > 0 && !gvisor; /* which can't notify */
    regime->broker.view =
        (struct abx_view){open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), 1, .marks = gvisor};
    abx_take_office(regime, &tree);
    if (regime->broker.view.proc < 0 ||
        (deputy->bridge = fork_bridge(gvisor, trunk, channel, &listeners)) < 0 ||
        abx_take_deputys_ids(gvisor, *channel) < 0)
        return abx_fail_errno(err, "init", "start the bridge to the host");
    return 0;
}

int abx_inner_main(const char *where)
{
    struct abx_deputy deputy = {.become_guest = abx_become_guest, .answer = abx_answer_inquiry};
    struct abx_regime regime = {&policy.limits, .for_runners.fd = -1, .for_commands.fd = -1,
                                .deputy = &deputy};
    struct abx_ready ready = {.type = ABX_READY};
    int channel = -1;
    if (set_up(strcmp(where, ABX_IN_GVISOR) == 0, &regime, &deputy, &channel, &ready.error) < 0) {
        (void)dprintf(STDERR_FILENO, "%s\n", ready.error.message);
        tcdrain(STDERR_FILENO);
        return 1;
    }
    if (abx_close_standard_streams() == 0 && abx_send(channel, &ready, sizeof ready, NULL, 0) == 0)
        abx_serve(channel, -1, &regime);
    close(channel);
    waitpid(deputy.bridge, NULL, 0); /* the kernel ends with this process */
    return 0;
}
