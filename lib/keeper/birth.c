#include "keeper/birth.h"

#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/init.h"

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

struct birth {
    struct abx_guest *guest;
    struct abx_blueprint *blueprint;
    struct abx_mold mold;
    int proc;             /* the host's, which a mold doesn't show */
    volatile bool placed; /* init was born inside its cgroup */
    volatile bool mapped;
    volatile pid_t pid;
    volatile int errnum;
};

__attribute__((noreturn)) static void become_init(const struct birth *birth)
{
    close(birth->guest->channel);
    birth->blueprint->score = openat(birth->proc, "self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (birth->blueprint->score >= 0)
        abx_init_main(birth->blueprint);
    _exit(0);
}

/* Only a process in the parent of init's user namespace can. */
static void map_init(struct birth *birth)
{
    const struct abx_ids *ids = &birth->guest->ids;
    char name[16];
    (void)snprintf(name, sizeof name, "%d", (int)birth->pid);
    bool renamed = birth->mold.users >= 0 && !ids->unique;
    birth->mapped =
        abx_map_ids(birth->proc, name, &abx_inner_ids, renamed ? &abx_inner_ids : ids) == 0;
    birth->errnum = errno;
}

static void clone_init(struct birth *birth, uint64_t flags)
{
    const struct abx_cgroup *cgroup = &birth->guest->cgroup;
    birth->placed = cgroup->home.version == 2;
    struct clone_args arguments = {
        .flags = flags | (birth->placed ? CLONE_INTO_CGROUP : 0),
        .exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD,
        .cgroup = birth->placed ? (unsigned)cgroup->folders[0] : 0,
    };
    long pid = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid < 0 && (errno == ENOSYS ||
                    errno == EPERM)) { /* containers filter clone3, whose flags seccomp can't see */
        birth->placed = false;
        pid = syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    }
    if (pid == 0)
        become_init(birth);
    birth->errnum = errno;
    birth->pid = (pid_t)pid;
    if (pid > 0 && flags != 0)
        map_init(birth);
}

/* Root's mounts belong to the user namespace that it leaves, and anyone else's to the one entered.
 */
static bool enter_mold(const struct abx_mold *mold)
{
    bool mounts_first = geteuid() == 0;
    return (mold->mounts < 0 || !mounts_first || setns(mold->mounts, CLONE_NEWNS) == 0) &&
           (mold->users < 0 || setns(mold->users, CLONE_NEWUSER) == 0) &&
           (mold->mounts < 0 || mounts_first || setns(mold->mounts, CLONE_NEWNS) == 0);
}

/* A passing child enters the mold, since the keeper could never come back out. */
__attribute__((noinline)) static void clone_in_mold(struct birth *birth)
{
    // NOLINTBEGIN(*vfork*,*Vfork*): a fork would cost as much as the mold saves
    pid_t child = vfork();
    if (child == 0) {
        if (enter_mold(&birth->mold))
            clone_init(birth, NAMESPACES | CLONE_PARENT);
        _exit(0);
    }
    // NOLINTEND(*vfork*,*Vfork*)
    if (child > 0)
        waitpid(child, NULL, 0);
}

static int explain_failure(const struct birth *birth, sandbox_error *err)
{
    errno = birth->errnum;
    if (birth->placed && (errno == EACCES || errno == ENOENT || errno == EBUSY))
        return abx_fail_errno(err, "cgroup",
                              "enter the cgroup; the caller must live in the same delegated "
                              "subtree as cgroup_parent");
    return abx_fail_errno(err, "namespaces", "start the sandbox's init");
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
static int guide_init(const struct birth *birth, sandbox_error *err)
{
    struct abx_guest *guest = birth->guest;
    ABX_AUTO_FDS doors = {0};
    errno = birth->errnum;
    if (!guest->in_place && !birth->mapped)
        return abx_fail_errno(err, "namespaces", "map the guest's user id");
    guest->init_oom_score = reset_oom_score(birth->pid);
    if (abx_send_note(guest->channel, ABX_MAPPED, NULL, 0) < 0 && errno != EPIPE)
        return abx_fail_errno(err, "init", "tell init to begin");

    /* v1 cgroups are slow to make, so that happens while init builds the tree. */
    if (guest->cgroup.home.version == 1)
        ABX_TRY(abx_cgroup_make(&guest->cgroup, err));
    if (!birth->placed)
        ABX_TRY(abx_cgroup_open_doors(&guest->cgroup, &doors, err));
    if (abx_send_note(guest->channel, ABX_JOIN, &doors, 0) < 0 && errno != EPIPE)
        return abx_fail_errno(err, "cgroup", "hand init its cgroup");
    return 0;
}

int abx_bear_init(struct abx_guest *guest, struct abx_blueprint *blueprint,
                  const struct abx_mold *mold, sandbox_error *err)
{
    ABX_AUTO_FD proc = open("/proc", O_PATH | O_CLOEXEC);
    struct birth birth = {guest, blueprint, {-1, -1}, proc, .pid = -1, .errnum = EPERM};
    if (!guest->in_place)
        birth.mold = mold ? *mold : (struct abx_mold){-1, guest->users};
    if (proc < 0 || abx_socket_pair(SOCK_SEQPACKET, &guest->channel, &blueprint->channel) < 0)
        return abx_fail_errno(err, "init", "make the descriptors for init");
    int status = guest->cgroup.home.version == 2 ? abx_cgroup_make(&guest->cgroup, err) : 0;
    blueprint->molded = mold;
    if (status == 0 && (birth.mold.mounts >= 0 || birth.mold.users >= 0))
        clone_in_mold(&birth);
    else if (status == 0)
        clone_init(&birth, guest->in_place ? 0 : NAMESPACES);
    abx_close(&blueprint->channel);
    ABX_TRY(status);
    if (birth.pid < 0)
        return explain_failure(&birth, err);

    guest->init_pid = birth.pid;
    guest->init = abx_pidfd_open(birth.pid);
    if (guest->init < 0)
        return abx_fail_errno(err, "keeper", "watch the sandbox's init");
    return guide_init(&birth, err);
}
