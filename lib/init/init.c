#include "init/init.h"

#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "confine/confine.h"
#include "init/mounts.h"
#include "init/serve.h"
#include "init/tree.h"

enum {
    CHANNEL_FD = 3,
    SCORE_FD
};

/*
 * Capabilities survive this, since the namespace has no root to lose them by. Not being dumpable is
 * what keeps the guest, who has the same ids, out of this process and of its entries in /proc.
 */
static int become_guest(sandbox_error *err)
{
    if (setresgid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID) < 0 ||
        setresuid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 ||
        prctl(PR_SET_NAME, "init", 0, 0, 0) < 0 || setsid() < 0)
        return abx_fail_errno(err, "init", "take the guest's identity");
    return 0;
}

static int start_network(sandbox_error *err)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    ABX_AUTO_FD handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0 || ioctl(handle, SIOCSIFFLAGS, &loopback) < 0 ||
        sethostname(ABX_HOST_NAME, strlen(ABX_HOST_NAME)) < 0 || setdomainname("", 0) < 0)
        return abx_fail_errno(err, "network", "set up the guest's loopback and name");
    return 0;
}

static int join_cgroup(int channel, sandbox_error *err)
{
    ABX_AUTO_FDS doors = {0};
    if (abx_expect_note(channel, ABX_JOIN, &doors) < 0)
        return abx_fail_errno(err, "cgroup", "hear from the keeper");
    for (size_t i = 0; i < doors.count; i++)
        if (abx_write_all(doors.fd[i], "0", 1) < 0)
            return abx_fail_errno(err, "cgroup", "enter the sandbox's cgroup");
    /* Again, so that the guest sees the cgroup that it is in now as the root. */
    if (doors.count > 0 && unshare(CLONE_NEWCGROUP) < 0)
        return abx_fail_errno(err, "cgroup", "make the cgroup namespace");
    return 0;
}

static void describe_mounts(const struct abx_blueprint *blueprint, struct abx_confinement *plan)
{
    for (size_t i = 0; i < blueprint->policy->mount_count; i++) {
        struct stat status;
        int source = blueprint->sources->fd[i];
        plan->host_folders |= fstat(source, &status) < 0 || S_ISDIR(status.st_mode);
        if (blueprint->policy->mounts[i].writable) {
            plan->writable[plan->writable_count++] = source;
            plan->host_writable = true;
        }
    }
}

static int set_up(struct abx_blueprint *blueprint, struct abx_tree *tree, struct abx_ready *ready)
{
    struct abx_confinement plan = {0};
    sandbox_error *err = &ready->error;
    if (abx_expect_note(blueprint->channel, ABX_MAPPED, NULL) < 0)
        return abx_fail_errno(err, "init", "hear from the keeper");
    ABX_TRY(abx_detach_sources(blueprint, err));
    ABX_TRY(become_guest(err));
    ABX_TRY(start_network(err));
    ABX_TRY(abx_build_tree(tree, blueprint, err));
    ABX_TRY(join_cgroup(blueprint->channel, err));

    for (size_t i = 0; i < ABX_SCRATCH_FOLDERS; i++)
        plan.writable[plan.writable_count++] = tree->scratch[i];
    describe_mounts(blueprint, &plan);
    ABX_TRY(abx_lock_down(&plan, err));
    ready->layers = SANDBOX_LAYER_READ_ONLY_ROOT | plan.layers;
    ready->landlock_abi = plan.landlock_abi;
    return 0;
}

/* No descriptor of the host's or the keeper's may be here when the first runner is forked. */
static int keep_only(int channel, int score)
{
    ABX_TRY(dup3(channel, CHANNEL_FD, O_CLOEXEC));
    ABX_TRY(dup3(score, SCORE_FD, O_CLOEXEC));
    ABX_TRY(abx_close_range(SCORE_FD + 1, ~0U));
    ABX_AUTO_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    ABX_TRY(dup2(null, STDIN_FILENO));
    ABX_TRY(dup2(null, STDOUT_FILENO));
#ifndef ABX_SANITIZED /* whose reports need somewhere to go */
    ABX_TRY(dup2(null, STDERR_FILENO));
#endif
    return 0;
}

void abx_init_main(struct abx_blueprint *blueprint)
{
    struct abx_tree tree = {0};
    struct abx_ready ready = {.type = ABX_READY};
    int channel = blueprint->channel;
    /* Opened now, while this process may still open its own entries in /proc. */
    int score =
        fcntl(open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC), F_DUPFD_CLOEXEC, SCORE_FD + 1);
    int status = set_up(blueprint, &tree, &ready);
    if (abx_send(channel, &ready, sizeof ready, status == 0 ? &tree.windows : NULL, 0) == 0 &&
        status == 0 && keep_only(channel, score) == 0)
        abx_serve(CHANNEL_FD, SCORE_FD, &blueprint->policy->limits);
}
