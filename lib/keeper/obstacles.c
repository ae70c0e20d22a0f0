#include "keeper/obstacles.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"

static bool find_zero_limit(char *cause, size_t size)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"};
    for (size_t i = 0; i < ABX_COUNT(kinds); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "max_%s_namespaces", kinds[i]);
        if (abx_setting_is("user", name, "0\n"))
            return snprintf(cause, size,
                            "namespaces are switched off; run `sysctl -w user.%s=15000` as root",
                            name);
    }
    return false;
}

/* The kernel never accepts this pair of flags, so any answer but EINVAL is a filter's. */
static bool filter_refuses_namespaces(void)
{
    return syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, NULL, NULL, NULL, NULL) < 0 &&
           errno != EINVAL;
}

/* The restriction is for programs with no profile. It puts them under the second name. */
static bool has_apparmor_profile(void)
{
    char label[256];
    abx_read_text_at(AT_FDCWD, "/proc/self/attr/apparmor/current", label, sizeof label);
    return strstr(label, "(enforce)") && !strstr(label, "unprivileged_userns");
}

/* A filter that merely exists comes late: most services have one, and it is seldom the cause. */
static const char *find_prohibition(void)
{
    bool privileged = abx_capabilities() >> CAP_SYS_ADMIN & 1;
    if (filter_refuses_namespaces())
        return "a seccomp filter withholds namespaces; in Docker or Kubernetes, use the profile "
               "agentbox-seccomp.json, and in a systemd unit, remove RestrictNamespaces=";
    if (!privileged && abx_setting_is("kernel", "unprivileged_userns_clone", "0\n"))
        return "user namespaces are switched off for ordinary users; run `sysctl -w "
               "kernel.unprivileged_userns_clone=1` as root";
    if (has_apparmor_profile())
        return "this process's AppArmor profile forbids namespaces or mounts; in Docker, add "
               "`--security-opt apparmor=unconfined`";
    if (!privileged && abx_apparmor_restricts_namespaces())
        return "AppArmor denies a new user namespace its capabilities, as on Ubuntu 24.04; install "
               "this release's libagentbox package, copy "
               "/usr/share/agentbox/apparmor/agentbox-helper to /etc/apparmor.d, run `systemctl "
               "reload apparmor` and start this program again";
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return "a seccomp filter or SELinux withholds a call that builds the guest's tree; "
               "agentbox-seccomp.json lists them";
    return "this process may not use namespaces; a chroot or a security module forbids it";
}

static bool is_about_namespaces(const sandbox_error *err)
{
    static const char *const steps[] = {"namespaces", "init", "network", "tree", "pivot_root"};
    bool refusal = err->errnum == EPERM || err->errnum == EACCES || err->errnum == ENOSYS;
    for (size_t i = 0; i < ABX_COUNT(steps); i++)
        if (strcmp(err->step, steps[i]) == 0)
            return refusal || (i == 0 && (err->errnum == ENOSPC || err->errnum == EINVAL));
    return false;
}

int abx_name_obstacle(sandbox_error *err, bool way_out)
{
    char limit[128];
    sandbox_error first = *err;
    if (!is_about_namespaces(err))
        return err->kind;
    if (first.errnum == ENOSPC && !find_zero_limit(limit, sizeof limit))
        return abx_fail(err, SANDBOX_ERR_CAPACITY, ENOSPC, "namespaces",
                        "this user may make no more namespaces; see the limits in /proc/sys/user");
    return abx_fail(
        err, SANDBOX_ERR_UNAVAILABLE, first.errnum, "namespaces", "%s%s (%s)",
        first.errnum == ENOSPC ? limit : find_prohibition(),
        way_out ? ". Or set isolation=auto, to fall back on the landlock level of Linux 6.12" : "",
        first.message);
}

bool abx_is_lasting(const sandbox_error *err)
{
    return strcmp(err->step, "init") != 0;
}
