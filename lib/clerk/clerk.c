#include "clerk/clerk.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/kernel.h"
#include "clerk/compare.h"
#include "wire/changes.h"

#define SLACK (UINT64_C(64) << 20)

/* There it can read whatever the guest has closed to itself, and has none of root's powers outside.
 */
static int settle(const struct abx_assignment *assignment)
{
    struct abx_fds kept = *assignment->layers;
    pid_t keeper = getppid();
    abx_fds_add(&kept, assignment->file);
    abx_fds_add(&kept, assignment->answer);
    (void)signal(SIGXFSZ, SIG_IGN);
    ABX_TRY(abx_close_others(kept.fd, kept.count));
    ABX_TRY(setns(kept.fd[ABX_LAYER_USERS], CLONE_NEWUSER));
    ABX_TRY(prctl(PR_SET_NAME, "agentbox-clerk", 0, 0, 0));
    ABX_TRY(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
    return getppid() == keeper ? 0 : -1;
}

/* What the scratch space really holds bounds the work, however the guest links, thins or moves it.
 */
static int set_allowances(struct abx_scribe *scribe, int uppers)
{
    struct statfs space;
    ABX_TRY(fstatfs(uppers, &space));
    uint64_t used = (space.f_blocks - space.f_bfree) * (uint64_t)space.f_bsize;
    scribe->plain_bytes = 2 * used + SLACK;
    scribe->inflated_bytes = 3 * used + SLACK;
    scribe->visits = 2 * (space.f_files - space.f_ffree) + SLACK / 1024;
    return 0;
}

static int write_mount(struct abx_scribe *scribe, const struct abx_assignment *assignment,
                       size_t index, int lower)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%zu", index);
    ABX_AUTO_FD upper = openat(assignment->layers->fd[ABX_LAYER_UPPERS], name, O_PATH | O_CLOEXEC);
    ABX_TRY(upper);
    scribe->mount = &scribe->policy->mounts[index];
    ABX_TRY(abx_write_root(scribe));
    return abx_compare_layers(scribe, upper, lower);
}

static int write_changes(struct abx_scribe *scribe, const struct abx_assignment *assignment)
{
    const int *lower = &assignment->layers->fd[ABX_LAYER_LOWERS];
    ABX_TRY(set_allowances(scribe, assignment->layers->fd[ABX_LAYER_UPPERS]));
    for (size_t i = 0; i < scribe->policy->mount_count; i++)
        if (scribe->policy->mounts[i].cow)
            ABX_TRY(write_mount(scribe, assignment, i, *lower++));
    return abx_write_header(scribe);
}

void abx_clerk_main(const struct abx_assignment *assignment)
{
    static struct abx_scribe scribe;
    struct abx_capture_done done = {ABX_CAPTURE};
    struct abx_fds made = {0};
    scribe =
        (struct abx_scribe){assignment->policy, .file = assignment->file,
                            .since = assignment->since, .end = sizeof(struct abx_changes_header)};
    int status = settle(assignment);
    if (status == 0 && scribe.file < 0)
        abx_fds_add(&made, status = scribe.file = memfd_create(ABX_CHANGES_FILE, MFD_CLOEXEC));
    const char *place =
        assignment->file < 0 ? "memory" : scribe.policy->text + scribe.policy->changes;
    done.written = status >= 0 && write_changes(&scribe, assignment) == 0;
    if (!done.written)
        abx_describe_errno(&done.error, abx_is_shortage(errno) ? 0 : SANDBOX_ERR_FILE, "changes",
                           "none of the changes could be saved in %.200s%s%.150s", place,
                           scribe.path[0] ? ", at " : "", scribe.path);
    else if (scribe.dropped > 0)
        abx_describe(&done.error, SANDBOX_ERR_CAPACITY, ENOSPC, "changes",
                     "%llu of the changed files didn't fit in %.200s, and are listed as oversized; "
                     "the rest are saved",
                     (unsigned long long)scribe.dropped, place);
    abx_send(assignment->answer, &done, sizeof done, &made, 0);
}
