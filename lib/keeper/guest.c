#include "keeper/guest.h"

#include <grp.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/kernel.h"
#include "confine/landlock.h"
#include "init/host_parts.h"
#include "keeper/birth.h"
#include "keeper/optional/in_place.h"
#include "keeper/optional/room.h"
#include "keeper/optional/sources.h"

#define BUILD_TIME (60 * ABX_SECOND)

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

/* An empty census would pass for an empty sandbox, and then nothing would be killed. */
static int check_view(const struct abx_guest *guest, sandbox_error *err)
{
    char path[48];
    (void)snprintf(path, sizeof path, "%d/task/%d/children", guest->view.init, guest->view.init);
    abx_look_as(&guest->ids);
    ABX_AUTO_FD children = openat(guest->view.proc, path, O_RDONLY | O_CLOEXEC);
    int errnum = errno;
    abx_look_as(NULL);
    errno = errnum;
    if (children < 0)
        return abx_fail_errno(err, "proc",
                              "the guest's processes are found through this /proc, which takes a "
                              "kernel with CONFIG_PROC_CHILDREN, and no hidepid or ProtectProc=");
    return 0;
}

static int reset(struct abx_guest *guest, struct abx_blueprint *blueprint,
                 const struct abx_cgroup_home *home, sandbox_error *err)
{
    abx_fds_close(&guest->cow_layers);
    *guest = (struct abx_guest){
        guest->policy,         guest->limits, blueprint->in_place, .control = guest->control,
        .users = guest->users, .init = -1,    .channel = -1,       .windows = {-1, -1, -1, -1}};
    abx_cgroup_init(&guest->cgroup, home);
    blueprint->uid = blueprint->gid = ABX_GUEST_ID;
    if (setgroups(0, NULL) < 0 && abx_is_shortage(errno))
        return abx_fail_errno(err, "keeper", "leave the caller's groups");
    guest->landlock_abi = blueprint->landlock_abi = abx_landlock_abi();
    if (guest->landlock_abi < 0)
        return abx_fail_errno(err, "landlock", "ask for the kernel's Landlock version");
    return guest->in_place ? 0 : abx_choose_ids(&guest->ids, err);
}

static int prepare(struct abx_guest *guest, struct abx_blueprint *blueprint,
                   const struct abx_fds *sources, sandbox_error *err)
{
    ABX_TRY(check_open_files(guest->limits, err));
    if (sources->count > 0)
        ABX_TRY(abx_copy_sources(blueprint, sources, err));
    if (guest->in_place)
        return abx_prepare_in_place(blueprint, &guest->ids, err);
    return sources->count > 0 || guest->expects_mount
               ? abx_prepare_sources(blueprint, sources, &guest->ids, err)
               : 0;
}

/* The limits are set while init works. No guest runs before the keeper has seen them hold. */
static int complete(struct abx_guest *guest, sandbox_error *err)
{
    const uint64_t helpers = 2; /* init and the first runner */
    guest->layers = (guest->ids.unique && getgroups(0, NULL) == 0 ? SANDBOX_LAYER_OWN_USER : 0) |
                    (guest->ids.uid != 0 || !guest->in_place ? SANDBOX_LAYER_NOT_ROOT : 0);
    guest->whole = *guest->limits;
    ABX_TRY(guest->runtime ? abx_limit_room(guest, err)
                           : abx_cgroup_limit(&guest->cgroup, guest->limits,
                                              guest->limits->pids + helpers, err));
    ABX_TRY(receive_ready(guest, err));
    if (guest->policy->cow_count > 0 &&
        (abx_expect_note(guest->channel, ABX_LAYERS, &guest->cow_layers) < 0 ||
         guest->cow_layers.count != ABX_LAYER_LOWERS + guest->policy->cow_count))
        return abx_fail_errno(err, "cow", "receive the layers of the cow mounts");
    if (choose_view(guest, guest->init_pid) < 0)
        return abx_fail_errno(err, "keeper", "open /proc");
    return guest->layers & SANDBOX_LAYER_OWN_PROC ? 0 : check_view(guest, err);
}

static void close_sources(struct abx_blueprint *blueprint)
{
    abx_fds_close(&blueprint->sources);
}

int abx_guest_start(struct abx_guest *guest, bool in_place, const struct abx_fds *sources,
                    const struct abx_cgroup_home *home, sandbox_error *err)
{
    ABX_CLEANUP(close_sources)
    struct abx_blueprint blueprint = {
        .policy = guest->policy, .in_place = in_place, .bare = guest->policy->image};
    ABX_TRY(reset(guest, &blueprint, home, err));
    if (guest->policy->mount_count > 0)
        ABX_TRY(abx_vet_sources(guest->policy, sources, err));
    ABX_TRY(prepare(guest, &blueprint, sources, err));
    ABX_TRY(abx_is_nested(guest->policy->isolation) ? abx_bear_room(guest, &blueprint, home, err)
                                                    : abx_bear_init(guest, &blueprint, NULL, err));
    return complete(guest, err);
}

int abx_guest_start_ahead(struct abx_guest *guest, const struct abx_create *kind,
                          const struct abx_cgroup_home *home, const struct abx_mold *mold)
{
    struct abx_blueprint blueprint = {.bare = kind->bare};
    ABX_TRY(reset(guest, &blueprint, home, NULL));
    ABX_TRY(abx_bear_init(guest, &blueprint, mold, NULL));
    guest->expects_mount = kind->hint.lent;
    if (guest->expects_mount)
        abx_expect_owner(&(struct abx_ids){kind->hint.uid, kind->hint.gid}, &guest->ids);
    return 0;
}

int abx_guest_resume(struct abx_guest *guest, const struct abx_fds *sources)
{
    ABX_CLEANUP(close_sources) struct abx_blueprint blueprint = {.policy = guest->policy};
    struct abx_sources message = {ABX_SOURCES};
    sandbox_error err;
    uid_t mapped = guest->ids.uid;
    ABX_TRY(prepare(guest, &blueprint, sources, &err));
    memcpy(message.detached, blueprint.detached, sizeof message.detached);
    if (guest->ids.uid != mapped ||
        abx_send(guest->channel, &message, sizeof message, &blueprint.sources, 0) < 0 ||
        abx_send(guest->channel, guest->policy, abx_policy_length(guest->policy), NULL, 0) < 0)
        return -1;
    if (guest->policy->mount_count > 0)
        ABX_TRY(abx_vet_sources(guest->policy, sources, &err)); /* while init works */
    return complete(guest, &err);
}
