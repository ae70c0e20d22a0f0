/* What the machine under test has and lacks, and ways to make it lack more. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support.h"

/* Criterion runs no `fini` after a skip. */
static void skip(const char *why, const char *what)
{
    char reason[128];
    (void)snprintf(reason, sizeof reason, "%s %s", why, what);
    tidy_up();
    cr_skip_test("%s", reason);
}

void need(bool present, const char *facility)
{
    if (present)
        return;
    const char *expected = getenv("AGENTBOX_TEST_ABSENT");
    const char *ci = getenv("CI");
    cr_assert(!ci || !ci[0] || (expected && strstr(expected, facility)), "CI lacks %s", facility);
    skip("needs", facility);
}

uint32_t level(void)
{
    const char *name = getenv("AGENTBOX_TEST_ISOLATION") ?: "namespaces";
    for (uint32_t value = 1; sandbox_isolation_name(value); value++)
        if (strcmp(sandbox_isolation_name(value), name) == 0)
            return value;
    cr_assert_fail("AGENTBOX_TEST_ISOLATION: there is no level %s", name);
    return 0;
}

bool in_place(void)
{
    return level() == SANDBOX_ISOLATION_LANDLOCK;
}

bool in_gvisor(void)
{
    return level() == SANDBOX_ISOLATION_GVISOR;
}

bool in_machine(void)
{
    return level() == SANDBOX_ISOLATION_MICROVM || level() == SANDBOX_ISOLATION_EMULATED;
}

bool nested(void)
{
    return in_gvisor() || in_machine();
}

void differs_if(bool here, const char *difference)
{
    if (!here)
        return;
    HAS(read_host(kit("isolation.md")), text("\n| %s |", difference));
    skip("differs at this level:", difference);
}

void differs_in_place(const char *difference)
{
    if (!in_place())
        return;
    HAS(read_host(kit("levels.md")), text("\n| %s |", difference));
    skip("differs at this level:", difference);
}

bool is_disposable(void)
{
    bool in_qemu = strcmp(read_host("/sys/class/dmi/id/sys_vendor"), "QEMU\n") == 0 ||
                   strcmp(read_host("/proc/device-tree/compatible"), "linux,dummy-virt") == 0;
    return in_qemu && strstr(read_host("/proc/cmdline"), "agentbox.disposable");
}

double patience(void)
{
    return is_disposable() || in_machine() ? 60 : 10;
}

void take_away(int number, int errnum)
{
    take_away_with(number, 0, errnum);
}

void take_away_with(int number, unsigned flags, int errnum)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, flags != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)errnum),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) ==
                  0);
}

void take_the_listener(void)
{
    struct sock_filter all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    cr_assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                      &(struct sock_fprog){1, &all}) >= 0);
}
