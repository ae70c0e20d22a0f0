#include "init/init.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "init/optional/doors.h"
#include "init/optional/folder.h"
#include "init/optional/listeners.h"
#include "init/optional/mounts.h"
#include "init/optional/rings.h"
#include "init/room/room.h"
#include "init/serve.h"
#include "init/walls.h"

/*
 * In a namespace capabilities survive this, since it has no root to lose them by. Not being
 * dumpable is what keeps the guest, who has the same ids, out of this process and of its entries in
 * /proc.
 */
static int become_guest(const struct abx_blueprint *blueprint, sandbox_error *err)
{
    if (setresgid(blueprint->gid, blueprint->gid, blueprint->gid) < 0 ||
        setresuid(blueprint->uid, blueprint->uid, blueprint->uid) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NAME, "init", 0, 0, 0) < 0 ||
        setsid() < 0)
        return abx_fail_errno(err, "init", "take the guest's identity");
    /* Without a PID namespace its death kills nothing, so it has to outlive the keeper and clear
     * up. */
    if ((blueprint->in_place ? prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
                             : prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0)) < 0)
        return abx_fail_errno(err, "init", "tie the sandbox's life to its keeper's");
    return 0;
}

static int join_cgroup(const struct abx_blueprint *blueprint, sandbox_error *err)
{
    ABX_AUTO_FDS doors = {0};
    if (abx_expect_note(blueprint->channel, ABX_JOIN, &doors) < 0)
        return abx_fail_errno(err, "cgroup", "hear from the keeper");
    for (size_t i = 0; i < doors.count; i++)
        if (abx_write_all(doors.fd[i], "0", 1) < 0)
            return abx_fail_errno(err, "cgroup", "enter the sandbox's cgroup");
    /* Again, so that the guest sees the cgroup that it is in now as the root. */
    if (doors.count > 0 && !blueprint->in_place && unshare(CLONE_NEWCGROUP) < 0)
        return abx_fail_errno(err, "cgroup", "make the cgroup namespace");
    return 0;
}

static int await_policy(struct abx_blueprint *blueprint, sandbox_error *err)
{
    static struct abx_policy policy;
    struct abx_sources sources;
    if (abx_expect(blueprint->channel, ABX_SOURCES, &sources, sizeof sources, &blueprint->sources,
                   0) < 0 ||
        abx_receive(blueprint->channel, &policy, sizeof policy, NULL, 0) <= 0)
        return abx_fail_errno(err, "init", "hear from the keeper");
    memcpy(blueprint->detached, sources.detached, sizeof sources.detached);
    blueprint->policy = &policy;
    return policy.mount_count > 0 ? abx_detach_sources(blueprint, err) : 0;
}

static int build_in_namespaces(struct abx_blueprint *blueprint, struct abx_tree *tree,
                               struct abx_confinement *plan, struct abx_ready *ready)
{
    sandbox_error *err = &ready->error;
    bool spare = !blueprint->policy;
    if (!blueprint->molded)
        ABX_TRY(abx_cut_loose(err));
    /* While a root caller's init can still walk root's paths. */
    if (!spare && blueprint->policy->mount_count > 0)
        ABX_TRY(abx_detach_sources(blueprint, err));
    ABX_TRY(become_guest(blueprint, err));
    ABX_TRY(abx_start_network(err));
    ABX_TRY(blueprint->room.runtime ? abx_start_room(tree, blueprint, err)
                                    : abx_start_tree(tree, blueprint, err));
    ABX_TRY(join_cgroup(blueprint, err));
    if (spare)
        ABX_TRY(await_policy(blueprint, err));
    ABX_TRY(blueprint->room.runtime ? abx_finish_room(tree, blueprint, err)
                                    : abx_finish_tree(tree, blueprint, err));
    if (blueprint->policy->listener_count > 0)
        ABX_TRY(abx_make_listeners(blueprint->policy, false, &blueprint->listeners, err));
    if (!tree->own_proc && plan->landlock_abi < 2)
        return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EPERM, "proc",
                        "this container masks its /proc, so the guest can have none of its own, "
                        "and there is no Landlock to keep it out of the container's");
    if (plan->landlock_abi > 0 && abx_wall_tree(plan, blueprint, tree) < 0)
        return abx_fail_errno(err, "landlock", "make the Landlock rules");
    ready->layers = SANDBOX_LAYER_NAMESPACES | SANDBOX_LAYER_READ_ONLY_ROOT |
                    (tree->own_proc ? SANDBOX_LAYER_OWN_PROC : 0) |
                    (plan->landlock_abi >= ABX_SOCKETS_ABI || blueprint->sources.count == 0 ||
                             !abx_may_show_sockets(blueprint)
                         ? SANDBOX_LAYER_CLOSED_SOCKETS
                         : 0);
    return 0;
}

static int build_in_place(const struct abx_blueprint *blueprint, struct abx_confinement *plan,
                          struct abx_ready *ready)
{
    sandbox_error *err = &ready->error;
    /* Before the change of user takes the right. Where it can't be done, no_new_privs makes it
     * moot. */
    if (abx_empty_bounding_set() < 0 && errno != EPERM)
        return abx_fail_errno(err, "capabilities", "drop the guest's capabilities");
    ABX_TRY(become_guest(blueprint, err));
    ABX_TRY(abx_folder_make(blueprint->policy, err));
    ABX_TRY(abx_wall_in_place(plan, blueprint, err));
    ABX_TRY(join_cgroup(blueprint, err));
    ready->layers = SANDBOX_LAYER_CLOSED_SOCKETS;
    return chdir(ABX_OWN_WORKSPACE) < 0 ? abx_fail_errno(err, "folder", "enter the workspace") : 0;
}

static int draw_up_regime(struct abx_regime *regime, const struct abx_blueprint *blueprint,
                          const struct abx_confinement *plan, bool own_proc)
{
    const struct abx_policy *policy = blueprint->policy;
    struct abx_broker *broker = &regime->broker;
    *regime =
        (struct abx_regime){&policy->limits, {plan->filter}, plan->for_runners, plan->for_commands};
    ABX_TRY(broker->view.proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    ABX_TRY(broker->view.init = own_proc ? 1 : abx_number_in_proc(getpid()));
    return blueprint->in_place ? abx_brief_broker(broker, blueprint) : 0;
}

static int choose_filter(struct abx_filter *filter, const struct abx_blueprint *blueprint,
                         bool own_proc, sandbox_error *err)
{
    const struct abx_policy *policy = blueprint->policy;
    filter->explain = policy->explain;
    filter->renames = policy->cow_count > 0 && own_proc;
    for (size_t i = 0; i < policy->mount_count; i++)
        filter->host_writable |= policy->mounts[i].writable;
    if (blueprint->room.runtime || !abx_is_supervised(filter) || !abx_listener_is_taken())
        return 0;
    filter->renames = false; /* programs cope with EXDEV */
    if (!abx_is_supervised(filter))
        return 0;
    return abx_fail(err, SANDBOX_ERR_UNAVAILABLE, EBUSY, "seccomp",
                    "%s needs a seccomp listener, and this process is under one already",
                    filter->in_place ? "the landlock level" : "explain");
}

static int set_up(struct abx_blueprint *blueprint, struct abx_tree *tree, struct abx_regime *regime,
                  struct abx_ready *ready)
{
    sandbox_error *err = &ready->error;
    struct abx_confinement plan = {
        .filter.in_place = blueprint->in_place,
        .landlock_abi = blueprint->landlock_abi,
        .for_init = -1,
        .for_runners.fd = -1,
        .for_commands.fd = -1,
    };
    if (abx_expect_note(blueprint->channel, ABX_MAPPED, NULL) < 0)
        return abx_fail_errno(err, "init", "hear from the keeper");
    ABX_TRY(blueprint->in_place ? build_in_place(blueprint, &plan, ready)
                                : build_in_namespaces(blueprint, tree, &plan, ready));
    ABX_TRY(choose_filter(&plan.filter, blueprint, tree->own_proc, err));
    if (draw_up_regime(regime, blueprint, &plan, tree->own_proc) < 0)
        return abx_fail_errno(err, "init", "find the sandbox's processes and places");
    if (blueprint->policy->forked && tree->own_proc && abx_open_doors(&blueprint->doors, &plan) < 0)
        return abx_fail_errno(err, "init", "open the sandbox's namespaces");
    return blueprint->room.runtime ? abx_start_runtime(blueprint, &plan, &ready->layers, err)
                                   : abx_lock_down(&plan, &ready->layers, err);
}

/* No descriptor of the host's or the keeper's may be here when the first runner is forked. */
static int keep_only(int channel, int score, const struct abx_regime *regime)
{
    const int kept[] = {channel, score, regime->broker.view.proc, regime->for_runners.fd,
                        regime->for_commands.fd};
    ABX_TRY(abx_close_others(kept, ABX_COUNT(kept)));
    return abx_close_standard_streams();
}

static bool hand_over(int channel, uint32_t type, const struct abx_fds *fds)
{
    return fds->count == 0 || abx_send_note(channel, type, fds, 0) == 0;
}

void abx_init_main(struct abx_blueprint *blueprint)
{
    struct abx_tree tree = {0};
    struct abx_regime regime;
    struct abx_ready ready = {.type = ABX_READY};
    int channel = blueprint->channel;
    int score = blueprint->score;
    int status = set_up(blueprint, &tree, &regime, &ready);
    bool begun =
        abx_send(channel, &ready, sizeof ready, status == 0 ? &tree.windows : NULL, 0) == 0 &&
        status == 0 && hand_over(channel, ABX_LAYERS, &blueprint->layers) &&
        hand_over(channel, ABX_LISTENERS, &blueprint->listeners) &&
        hand_over(channel, ABX_DOORS, &blueprint->doors);
    if (begun && blueprint->room.runtime)
        abx_tend_room(blueprint);
    else if (begun && keep_only(channel, score, &regime) == 0)
        abx_serve(channel, score, &regime);
    if (blueprint->in_place && (status < 0 || abx_kill_children(&regime.broker.view, ABX_NEVER)))
        abx_folder_remove(blueprint->policy);
}
