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
#include "confine/landlock.h"
#include "init/folder.h"
#include "init/host_parts.h"
#include "init/init.h"
#include "keeper/in_place.h"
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
    const unsigned long flags = (guest->in_place ? 0 : NAMESPACES) | CLONE_PIDFD;
    *placed = guest->cgroup.home.version == 2;
    struct clone_args arguments = {
        .flags = flags | (*placed ? CLONE_INTO_CGROUP : 0ULL),
        .pidfd = (uintptr_t)&guest->init,
        .exit_signal = SIGCHLD,
        .cgroup = *placed ? (unsigned)guest->cgroup.folders[0] : 0,
    };
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid >= 0 || (errno != ENOSYS && errno != EPERM))
        return (pid_t)pid;
    /* Containers filter clone3, whose flags seccomp can't see. */
    *placed = false;
    return (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, &guest->init, NULL, NULL);
}

static int explain_clone_failure(bool placed, sandbox_error *err)
{
    if (placed && (errno == EACCES || errno == ENOENT || errno == EBUSY))
        return abx_fail_errno(err, "cgroup",
                              "enter the cgroup; the caller must live in the same delegated "
                              "subtree as cgroup_parent");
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
    if (guest->in_place ? windows.count > 0 : !are_windows(&windows))
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EBADMSG, "init",
                        "the sandbox's init sent the wrong descriptors");
    for (size_t i = 0; i < windows.count; i++)
        guest->windows[i] = abx_take_fd(&windows.fd[i]);
    guest->layers |= ready.layers | guest->cgroup.layers;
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
static int guide_init(struct abx_guest *guest, pid_t init, bool placed, sandbox_error *err)
{
    ABX_AUTO_FDS doors = {0};
    if (!guest->in_place &&
        abx_map_ids(init, &(struct abx_ids){ABX_GUEST_ID, ABX_GUEST_ID, false}, &guest->ids) < 0)
        return abx_fail_errno(err, "namespaces", "map the guest's user id");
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

/* A Landlock rule is for one inode, and /proc makes a new one for a file that nobody has held open.
 */
static int choose_view(struct abx_guest *guest, pid_t init)
{
    guest->view = (struct abx_view){guest->windows[ABX_WINDOW_PROC], 1, guest->in_place};
    if (guest->layers & SANDBOX_LAYER_OWN_PROC)
        return 0;
    for (const char *const *fact = abx_machine_facts; *fact; fact++)
        if (open(*fact, O_PATH | O_CLOEXEC) < 0 && abx_is_shortage(errno))
            return -1;
    abx_close(&guest->windows[ABX_WINDOW_PROC]);
    guest->view.init = init;
    return guest->view.proc = guest->windows[ABX_WINDOW_PROC] =
               open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int launch(struct abx_guest *guest, struct abx_blueprint *blueprint, sandbox_error *err)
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
    ABX_TRY(guide_init(guest, init, placed, err));
    return choose_view(guest, init) < 0 ? abx_fail_errno(err, "keeper", "open /proc") : 0;
}

static int prepare(struct abx_guest *guest, struct abx_blueprint *blueprint,
                   const struct abx_fds *sources, sandbox_error *err)
{
    if (setgroups(0, NULL) < 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "keeper", "leave the caller's groups");
    ABX_TRY(check_open_files(guest->limits, err));
    guest->landlock_abi = blueprint->landlock_abi = abx_landlock_abi();
    if (guest->landlock_abi < 0)
        return abx_fail_errno(err, "landlock", "ask for the kernel's Landlock version");
    ABX_TRY(abx_vet_sources(blueprint, sources, err));
    if (guest->in_place) {
        ABX_TRY(abx_prepare_in_place(blueprint, &guest->ids, err));
    } else {
        ABX_TRY(abx_choose_ids(&guest->ids, err));
        ABX_TRY(abx_prepare_sources(blueprint, sources, &guest->ids, err));
    }
    guest->layers = (guest->ids.unique && getgroups(0, NULL) == 0 ? SANDBOX_LAYER_OWN_USER : 0) |
                    (guest->ids.uid != 0 || !guest->in_place ? SANDBOX_LAYER_NOT_ROOT : 0);
    return 0;
}

int abx_guest_start(struct abx_guest *guest, bool in_place, const struct abx_fds *sources,
                    const struct abx_cgroup_home *home, sandbox_error *err)
{
    const struct abx_policy *policy = guest->policy;
    struct abx_blueprint blueprint = {
        .policy = policy, .in_place = in_place, .uid = ABX_GUEST_ID, .gid = ABX_GUEST_ID};
    *guest = (struct abx_guest){policy,
                                &policy->limits,
                                in_place,
                                .control = guest->control,
                                .init = -1,
                                .channel = -1,
                                .windows = {-1, -1, -1, -1}};
    abx_cgroup_init(&guest->cgroup, home);
    int status = prepare(guest, &blueprint, sources, err);
    if (status == 0)
        status = launch(guest, &blueprint, err);
    abx_fds_close(&blueprint.sources);
    return status;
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

/* No namespace takes the guest's processes with init. They fall to the keeper, as their subreaper.
 */
static bool clear_in_place(struct abx_guest *guest)
{
    ABX_AUTO_FD proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct abx_view view = {proc >= 0 ? proc : guest->windows[ABX_WINDOW_PROC], getpid(), true};
    if (!abx_kill_children(&view, abx_after(QUICK_EXIT))) {
        abx_cgroup_release_cpu(&guest->cgroup);
        if (!abx_kill_children(&view, abx_after(SLOWEST_EXIT)))
            return false;
    }
    abx_look_as(&guest->ids);
    abx_folder_remove(guest->policy);
    abx_look_as(NULL);
    return true;
}

/* The channel stays open, for the reason in strays.h. */
bool abx_guest_end(struct abx_guest *guest)
{
    if (guest->init >= 0)
        abx_pidfd_kill(guest->init, SIGKILL);
    bool gone = guest->init < 0 || (guest->in_place && clear_in_place(guest));
    for (int i = 0; i < ABX_WINDOWS; i++)
        abx_close(&guest->windows[i]);
    gone = gone || (!guest->in_place && await_init(guest));
    abx_close(&guest->init);
    abx_cgroup_remove(&guest->cgroup);
    return gone;
}
