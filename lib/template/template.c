/*
 * The library that a pool's template loads, once it has imported its modules. The template is
 * trusted, and no guest's code ever runs in it. For each sandbox it forks a process that enters
 * that sandbox, locks itself down as init does, and is a runner from then on. Only that runner's
 * own forks return to Python.
 */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "runner/runner.h"
#include "wire/pool.h"

static jmp_buf python;

static void resume_python(void)
{
    longjmp(python,
            1); // NOLINT(cert-err52-cpp): a runner's frames hold nothing that is still needed
}

/* The user namespace gives every right over the others. No guest's code runs in there yet. */
static int enter(const struct abx_fds *doors)
{
    for (size_t i = ABX_DOOR_CGROUPS; i < doors->count; i++)
        ABX_TRY(abx_write_all(doors->fd[i], "0", 1));
    abx_write_text_at(doors->fd[ABX_DOOR_PROC], "self/oom_score_adj", "0"); /* as for init */
    for (int i = ABX_DOOR_USER; i <= ABX_DOOR_CGROUP; i++)
        ABX_TRY(setns(doors->fd[i], 0));
    ABX_TRY(setresgid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID));
    ABX_TRY(setresuid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID));
    ABX_TRY(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
    ABX_TRY(setsid());
    return chdir(ABX_WORKSPACE);
}

/* If a step fails, the keeper sees the channel close, and starts the interpreter the plain way. */
static void become_runner(const struct abx_fork *order, const struct abx_fds *doors)
{
    uint64_t layers = 0;
    const struct abx_confinement plan = {.landlock_abi = order->landlock_abi,
                                         .for_init = doors->fd[ABX_DOOR_LANDLOCK]};
    struct abx_regime regime = {&order->limits, .for_runners.fd = -1, .for_commands.fd = -1,
                                .resume = resume_python};
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || enter(doors) < 0 ||
        abx_close_standard_streams() < 0 || abx_lock_down(&plan, &layers, NULL) < 0)
        return;
    regime.broker.view = (struct abx_view){open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), 1};
    if (regime.broker.view.proc >= 0)
        abx_runner_main(doors->fd[ABX_DOOR_CHANNEL], &regime);
}

/* Entering a PID namespace moves only the children to come. Returns false when the pool is gone. */
static bool serve_order(int orders)
{
    struct abx_fork order;
    ABX_AUTO_FDS doors = {0};
    if (abx_expect(orders, ABX_FORK, &order, sizeof order, &doors, 0) < 0)
        return errno != EPIPE;
    if (doors.count >= ABX_DOOR_CGROUPS && setns(doors.fd[ABX_DOOR_PID], CLONE_NEWPID) == 0 &&
        fork() == 0) {
        become_runner(&order, &doors);
        _exit(0);
    }
    return true;
}

/* It was held to the sandbox's number of CPUs, by which the modules sized their thread pools. */
static int settle(int orders)
{
    cpu_set_t cpus;
    if (sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0)
        sched_setaffinity(0, sizeof cpus, &cpus);
    if (signal(SIGCHLD, SIG_IGN) == SIG_ERR) /* a sandbox can't end until its runner is reaped */
        return -1;
    ABX_TRY(prctl(PR_SET_NAME, "agentbox-templ", 0, 0, 0));
    return abx_send_note(orders, ABX_READY, NULL, 0);
}

/* Returns only in an interpreter, inside a sandbox. */
__attribute__((visibility("default"))) void abx_template_serve(int orders);

void abx_template_serve(int orders)
{
    if (setjmp(python) != 0) // NOLINT(cert-err52-cpp)
        return;
    if (settle(orders) == 0)
        while (serve_order(orders))
            continue;
    _exit(0);
}
