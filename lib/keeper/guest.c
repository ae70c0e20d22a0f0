#include "keeper/guest.h"

#include <grp.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/init.h"
#include "keeper/ids.h"
#include "keeper/sources.h"

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

#define BUILD_TIME (60 * ABX_SECOND)
#define QUICK_EXIT (20 * ABX_MILLISECOND)
#define SLOWEST_EXIT (60 * ABX_SECOND)

static int check_open_files(const struct abx_limits *limits, sandbox_error *err)
{
    struct rlimit ours = {0};
    getrlimit(RLIMIT_NOFILE, &ours);
    if (limits->open_files == SANDBOX_UNLIMITED || limits->open_files <= ours.rlim_max)
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EPERM, "open_files",
                    "open_files: %llu is above this process's hard limit of %llu (ulimit -Hn)",
                    (unsigned long long)limits->open_files, (unsigned long long)ours.rlim_max);
}

static int make_cgroup(struct abx_guest *guest, sandbox_error *err)
{
    const uint64_t helpers = 2; /* init and the first runner */
    return abx_cgroup_make(&guest->cgroup, guest->limits, guest->limits->pids + helpers, err);
}

/* Returns as fork does. `*placed` says whether the child was born inside the cgroup. */
static pid_t clone_init(struct abx_guest *guest, bool *placed)
{
    *placed = guest->cgroup.home.version == 2;
    struct clone_args arguments = {
        .flags = NAMESPACES | CLONE_PIDFD | (*placed ? CLONE_INTO_CGROUP : 0ULL),
        .pidfd = (uintptr_t)&guest->init,
        .exit_signal = SIGCHLD,
        .cgroup = *placed ? (unsigned)guest->cgroup.folders[0] : 0,
    };
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid >= 0 || (errno != ENOSYS && errno != EPERM))
        return (pid_t)pid;
    /* Containers filter clone3, whose flags seccomp can't see. */
    *placed = false;
    return (pid_t)syscall(SYS_clone, NAMESPACES | CLONE_PIDFD | SIGCHLD, NULL, &guest->init, NULL,
                          NULL);
}

static int explain_clone_failure(bool placed, sandbox_error *err)
{
    if (errno == ENOSPC)
        return abx_fail(err, SANDBOX_ERR_CAPACITY, ENOSPC, "namespaces",
                        "this user may make no more namespaces; see the limits in /proc/sys/user");
    if (placed && (errno == EACCES || errno == ENOENT || errno == EBUSY))
        return abx_fail_errno(err, "cgroup",
                              "enter the cgroup; the caller must live in the same delegated "
                              "subtree as cgroup_parent");
    if (errno == EPERM || errno == EINVAL || errno == ENOSYS)
        return abx_fail_errno(err, "namespaces",
                              "this process may not make user namespaces; a container's seccomp "
                              "profile, a chroot or kernel.unprivileged_userns_clone forbids it");
    return abx_fail_errno(err, "namespaces", "start the sandbox's init");
}

/* A read of anything else might block. */
static bool are_windows(const struct abx_fds *windows)
{
    bool right = windows->count >= ABX_WINDOW_SHARED_MEMORY && windows->count <= ABX_WINDOWS;
    for (size_t i = 0; right && i < windows->count; i++) {
        struct statfs filesystem;
        bool scratch = i == ABX_WINDOW_SCRATCH || i == ABX_WINDOW_TMP;
        right = fstatfs(windows->fd[i], &filesystem) == 0 &&
                filesystem.f_type == (scratch ? TMPFS_MAGIC : PROC_SUPER_MAGIC);
    }
    return right;
}

static int receive_ready(struct abx_guest *guest, sandbox_error *err)
{
    struct abx_ready ready;
    ABX_AUTO_FDS windows = {0};
    struct pollfd watched[] = {{guest->channel, POLLIN, 0}, {guest->control, POLLRDHUP, 0}};
    abx_poll(watched, ABX_COUNT(watched), abx_after(BUILD_TIME));
    if (abx_expect(guest->channel, ABX_READY, &ready, sizeof ready, &windows, MSG_DONTWAIT) < 0)
        return watched[1].revents
                   ? abx_fail(err, SANDBOX_ERR_LOST, EPIPE, "sandbox",
                              "the sandbox has been stopped")
                   : abx_fail_errno(err, "init", "the sandbox's init died or hung as it started");
    if (ready.error.kind != 0)
        return abx_relay_error(err, &ready.error);
    if (!are_windows(&windows))
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EBADMSG, "init",
                        "the sandbox's init sent the wrong descriptors");
    for (size_t i = 0; i < windows.count; i++)
        guest->windows[i] = abx_take_fd(&windows.fd[i]);
    guest->landlock_abi = ready.landlock_abi;
    guest->layers |= SANDBOX_LAYER_NAMESPACES | ready.layers | guest->cgroup.layers;
    if (!(guest->layers & SANDBOX_LAYER_CGROUP_MEMORY))
        guest->layers |= SANDBOX_LAYER_WATCHDOG;
    return 0;
}

/*
 * A host that is shielded from the OOM killer mustn't shield its guests, nor should one that is
 * first in line put init there. The kernel may refuse the second. Returns the score that init has.
 */
static int reset_oom_score(pid_t init)
{
    char path[40];
    char text[16];
    (void)snprintf(path, sizeof path, "/proc/%d/oom_score_adj", (int)init);
    if (abx_write_text_at(AT_FDCWD, path, "0") == 0)
        return 0;
    abx_read_text_at(AT_FDCWD, path, text, sizeof text);
    return (int)strtol(text, NULL, 10);
}

/* A send fails only if init is gone, and then its last message has the reason. */
static int guide_init(struct abx_guest *guest, pid_t init, const struct abx_ids *ids, bool placed,
                      sandbox_error *err)
{
    ABX_AUTO_FDS doors = {0};
    if (abx_map_ids(init, &(struct abx_ids){ABX_GUEST_ID, ABX_GUEST_ID, false}, ids) < 0)
        return abx_fail_errno(err, "namespaces",
                              "map the guest's user id; AppArmor may restrict user namespaces");
    guest->init_oom_score = reset_oom_score(init);
    abx_send_note(guest->channel, ABX_MAPPED, NULL, 0);

    /* v1 cgroups are slow to make, so that happens while init builds the tree. */
    if (guest->cgroup.home.version == 1)
        ABX_TRY(make_cgroup(guest, err));
    if (!placed)
        ABX_TRY(abx_cgroup_open_doors(&guest->cgroup, &doors, err));
    if (abx_send_note(guest->channel, ABX_JOIN, &doors, 0) < 0 && errno != EPIPE)
        return abx_fail_errno(err, "cgroup", "hand init its cgroup");
    return receive_ready(guest, err);
}

static int launch(struct abx_guest *guest, struct abx_blueprint *blueprint,
                  const struct abx_ids *ids, sandbox_error *err)
{
    bool placed = false;
    if (guest->cgroup.home.version == 2)
        ABX_TRY(make_cgroup(guest, err));
    if (abx_socket_pair(SOCK_SEQPACKET, &guest->channel, &blueprint->channel) < 0)
        return abx_fail_errno(err, "init", "make a socket for init");

    pid_t init = clone_init(guest, &placed);
    if (init == 0) {
        abx_close(&guest->channel);
        abx_init_main(blueprint);
        _exit(0);
    }
    abx_close(&blueprint->channel);
    if (init < 0) {
        guest->init = -1;
        return explain_clone_failure(placed, err);
    }
    return guide_init(guest, init, ids, placed, err);
}

static int check_required(const struct abx_guest *guest, uint64_t required, sandbox_error *err)
{
    const uint64_t cgroups = SANDBOX_LAYER_CGROUP_MEMORY | SANDBOX_LAYER_CGROUP_SWAP |
                             SANDBOX_LAYER_CGROUP_CPU | SANDBOX_LAYER_CGROUP_PIDS;
    uint64_t missing = required & ~guest->layers;
    uint64_t layer = missing & -missing;
    const char *need = layer & cgroups ? "a writable cgroup with that controller; see cgroup_parent"
                       : layer == SANDBOX_LAYER_LANDLOCK ? "a kernel with Landlock enabled"
                       : layer == SANDBOX_LAYER_OWN_USER ? "a caller that is root"
                       : layer == SANDBOX_LAYER_WATCHDOG ? "there to be no memory cgroup"
                                                         : "Landlock ABI 9, or no mounted folder";
    if (!missing)
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, ENOTSUP, "require",
                    "the required layer %s is absent: it needs %s", sandbox_layer_name(layer),
                    need);
}

int abx_guest_start(struct abx_guest *guest, int control, const struct abx_policy *policy,
                    struct abx_fds *sources, const struct abx_cgroup_home *home, sandbox_error *err)
{
    struct abx_blueprint blueprint = {.policy = policy, .sources = sources};
    struct abx_cgroup_home chosen;
    struct abx_ids ids;
    *guest = (struct abx_guest){&policy->limits, control, -1, -1, .windows = {-1, -1, -1, -1}};
    abx_cgroup_init(&guest->cgroup, home);
    if (policy->cgroup_parent) {
        ABX_TRY(abx_cgroup_adopt_home(&chosen, policy->text + policy->cgroup_parent, err));
        abx_cgroup_init(&guest->cgroup, &chosen);
        abx_cgroup_sweep(&chosen);
    }

    ABX_TRY(check_open_files(&policy->limits, err));
    ABX_TRY(abx_choose_ids(&ids, err));
    ABX_TRY(abx_prepare_sources(&blueprint, &ids, err));
    if (setgroups(0, NULL) < 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "namespaces", "leave the caller's groups");
    if (ids.unique && getgroups(0, NULL) == 0)
        guest->layers |= SANDBOX_LAYER_OWN_USER;
    ABX_TRY(launch(guest, &blueprint, &ids, err));
    return check_required(guest, policy->require, err);
}

/* The kernel lets init be reaped only after every other process in its namespace. */
static bool await_init(const struct abx_guest *guest)
{
    siginfo_t ending;
    if (abx_poll_one(guest->init, POLLIN, abx_after(QUICK_EXIT)) <= 0) {
        abx_cgroup_release_cpu(&guest->cgroup);
        if (abx_poll_one(guest->init, POLLIN, abx_after(SLOWEST_EXIT)) <= 0)
            return false;
    }
    return waitid((idtype_t)P_PIDFD, (id_t)guest->init, &ending, WEXITED) == 0;
}

/* The channel stays open, for the reason in strays.h. */
bool abx_guest_end(struct abx_guest *guest)
{
    if (guest->init >= 0)
        abx_pidfd_kill(guest->init, SIGKILL);
    for (int i = 0; i < ABX_WINDOWS; i++)
        abx_close(&guest->windows[i]);
    bool gone = guest->init < 0 || await_init(guest);
    abx_close(&guest->init);
    abx_cgroup_remove(&guest->cgroup);
    return gone;
}
