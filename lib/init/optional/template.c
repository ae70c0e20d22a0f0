#include "init/optional/template.h"

#include <cap-ng.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/kernel.h"
#include "init/optional/mounts.h"
#include "init/tree.h"
#include "runner/cpus.h"
#include "wire/pool.h"
#include "wire/strings.h"

/* Descriptors, as in lib/interpreter/_agentbox/template.py. */
enum {
    ORDERS = 3,
    LIBRARY,
    FIRST_FREE
};

/* In image.c.in. */
__attribute__((visibility("hidden"))) extern const char abx_template_image[],
    abx_template_image_end[];

/* It takes CAP_SYS_ADMIN to enter a sandbox. That holds in the pool's namespaces, and no others. */
static int keep_one_capability(void)
{
    capng_clear(CAPNG_SELECT_CAPS);
    if (capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED | CAPNG_INHERITABLE,
                     CAP_SYS_ADMIN) != 0 ||
        capng_apply(CAPNG_SELECT_CAPS) != 0)
        return -1;
    ABX_TRY(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0));
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static int take_identity(void)
{
    ABX_TRY(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
    ABX_TRY(setresgid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID));
    ABX_TRY(setresuid(ABX_GUEST_ID, ABX_GUEST_ID, ABX_GUEST_ID));
    ABX_TRY(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
    return keep_one_capability();
}

/* It stays in the host's PID namespace, since it can enter only those beneath its own. */
static int build(struct abx_blueprint *blueprint, int users, sandbox_error *err)
{
    struct abx_tree tree = {0};
    if (setns(users, CLONE_NEWUSER) < 0 ||
        unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
        return abx_fail_errno(err, "template", "make the template's namespaces");
    ABX_TRY(abx_cut_loose(err));
    ABX_TRY(abx_detach_sources(blueprint, err));
    ABX_TRY(abx_start_network(err));
    if (take_identity() < 0)
        return abx_fail_errno(err, "template", "take the template's identity");
    ABX_TRY(abx_start_tree(&tree, blueprint, err));
    return abx_finish_tree(&tree, blueprint, err);
}

static int arrange_descriptors(int orders)
{
    size_t size = (size_t)((uintptr_t)abx_template_image_end - (uintptr_t)abx_template_image);
    int library = abx_sealed_file("agentbox-template", abx_template_image, size, false);
    ABX_TRY(library < 0 ? -1 : (library = fcntl(library, F_DUPFD_CLOEXEC, FIRST_FREE)));
    ABX_TRY(orders = fcntl(orders, F_DUPFD_CLOEXEC, FIRST_FREE));
    ABX_TRY(dup2(orders, ORDERS));
    ABX_TRY(dup2(library, LIBRARY));
    return abx_close_range(FIRST_FREE, ~0U);
}

int abx_become_template(struct abx_blueprint *blueprint, int users, int strings, sandbox_error *err)
{
    struct abx_strings command = {0};
    cpu_set_t cpus;
    sigset_t none;
    sigemptyset(&none);
    if (abx_strings_read(strings, &command) < 0 || command.count <= ABX_INTERPRETER_ARGUMENTS)
        return abx_fail_errno(err, "template", "read the interpreter's command");
    ABX_TRY(build(blueprint, users, err));
    if (abx_choose_cpus(&blueprint->policy->limits, &cpus))
        sched_setaffinity(0, sizeof cpus, &cpus);

    char **argv = command.list; /* which moves up over the folder, to end with a NULL */
    memmove(argv, argv + 1, ABX_INTERPRETER_ARGUMENTS * sizeof *argv);
    argv[ABX_INTERPRETER_ARGUMENTS] = NULL;
    command.list[command.count] = (char *)"AGENTBOX_TEMPLATE=1";
    environ = argv + ABX_INTERPRETER_ARGUMENTS + 1;
    if (arrange_descriptors(blueprint->channel) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execvp(argv[0], argv);
    return abx_fail_errno(err, "template", "run %s", argv[0]);
}
