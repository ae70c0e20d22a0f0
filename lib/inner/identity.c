/*
 * Who is who under a guest's own kernel. In a virtual machine the helpers are root and the guest is
 * the user that it is anywhere. gVisor shows the host's files of that user as root's, so there a
 * user namespace gives root the guest's number, and the helpers are another user.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "inner/inner.h"

#define HELPER_ID 1
#define MOST_PIDS 4194304

static int take_ids(unsigned id)
{
    ABX_TRY(setresgid(id, id, id));
    ABX_TRY(setresuid(id, id, id));
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

/* init keeps its capabilities there, since the namespace has no root to lose them by. */
int abx_take_deputys_ids(bool gvisor, int bridge)
{
    if (!gvisor)
        return abx_empty_bounding_set();
    ABX_TRY(unshare(CLONE_NEWUSER));
    ABX_TRY(abx_send_note(bridge, ABX_READY, NULL, 0));
    ABX_TRY(abx_empty_bounding_set());
    ABX_TRY(abx_expect_note(bridge, ABX_MAPPED, NULL));
    return take_ids(HELPER_ID);
}

/* Only a process that has stayed outside can write such maps. */
int abx_take_bridges_ids(bool gvisor, int init)
{
    if (!gvisor)
        return 0;
    ABX_TRY(abx_expect_note(init, ABX_READY, NULL));
    ABX_TRY(abx_write_text_at(AT_FDCWD, "/proc/1/uid_map", "%d 0 1\n%d %d 1\n", ABX_GUEST_ID,
                              HELPER_ID, HELPER_ID));
    ABX_TRY(abx_write_text_at(AT_FDCWD, "/proc/1/gid_map", "%d 0 1\n%d %d 1\n%d %d %d\n",
                              ABX_GUEST_ID, HELPER_ID, HELPER_ID, ABX_FIRST_MARK, ABX_FIRST_MARK,
                              MOST_PIDS));
    ABX_TRY(take_ids(HELPER_ID));
    return abx_send_note(init, ABX_MAPPED, NULL, 0);
}

/* The capabilities outlast the change of user only so that the lock-down can drop the last. */
int abx_become_guest(const struct abx_regime *regime)
{
    const struct abx_confinement plan = {regime->broker.filter, .own_kernel = true};
    const gid_t mark = ABX_FIRST_MARK + (gid_t)getpid();
    bool marks = regime->broker.view.marks;
    uint64_t layers = 0;
    sandbox_error err;
    ABX_TRY(marks ? 0 : abx_write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "0"));
    ABX_TRY(marks ? 0 : setpriority(PRIO_PROCESS, 0, 0));
    ABX_TRY(setgroups(marks, &mark));
    ABX_TRY(marks ? 0 : prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
    ABX_TRY(take_ids(ABX_GUEST_ID));
    ABX_TRY(chdir(ABX_WORKSPACE));
    if (abx_lock_down(&plan, &layers, &err) == 0)
        return 0;
    errno = err.errnum;
    return -1;
}
