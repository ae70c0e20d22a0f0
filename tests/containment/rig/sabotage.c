/* Leaves one layer out, while the library goes on believing and reporting that it is there. */
#include <cap-ng.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/kernel.h"
#include "gauge/victims.h"
#include "ids/ids.h"
#include "rig.h"
#include "wire/messages.h"

static const char *rig;

__attribute__((constructor)) static void read_rig(void)
{
    rig = getenv(RIG_VARIABLE) ?: "";
}

bool is_rigged(const char *how)
{
    return strcmp(rig + (is_taken_over() ? strlen("init:") : 0), how) == 0;
}

bool is_taken_over(void)
{
    return strncmp(rig, "init:", strlen("init:")) == 0;
}

static uint64_t missing_namespace(void)
{
    return is_rigged("pid_namespace")       ? CLONE_NEWPID
           : is_rigged("network_namespace") ? CLONE_NEWNET
           : is_rigged("ipc_namespace")     ? CLONE_NEWIPC
           : is_rigged("uts_namespace")     ? CLONE_NEWUTS
           : is_rigged("cgroup_namespace")  ? CLONE_NEWCGROUP
                                            : 0;
}

/* Without no_new_privs, it takes a capability to load a filter or a Landlock ruleset. */
static bool keeps_capabilities(void)
{
    return is_rigged("no_capabilities") || is_rigged("no_new_privs");
}

static bool dropping;

WRAP(int, capng_apply, capng_select_t set)
{
    dropping = keeps_capabilities();
    return dropping ? 0 : __real_capng_apply(set);
}

/* Returns whether the call is to be skipped, and may change its arguments. */
static bool tamper(long number, char **argument)
{
    if (number == SYS_clone3)
        ((struct clone_args *)argument[0])->flags &= ~missing_namespace();
    if (number == SYS_mount_setattr && is_rigged("read_only_mounts"))
        ((struct mount_attr *)argument[3])->attr_set &= MOUNT_ATTR_IDMAP;
    if (number == SYS_capget)
        return dropping;
    if (number == SYS_seccomp && is_rigged("seccomp")) {
        static struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        *(struct sock_fprog *)argument[2] = (struct sock_fprog){1, &allow};
    }
    return (number == SYS_landlock_restrict_self && is_rigged("landlock")) ||
           ((number == SYS_pivot_root || number == SYS_umount2) && is_rigged("pivot_root"));
}

/* Like the real one, it reads six whether or not they were passed. */
__attribute__((no_sanitize("address"), noinline)) static void take_arguments(char *given[6],
                                                                             va_list list)
{
    for (int i = 0; i < 6; i++)
        given[i] = va_arg(list, char *);
}

/* By this init would notice that the old root is still there. */
WRAP(int, stat, const char *path, struct stat *status)
{
    return __real_stat(is_rigged("pivot_root") && strcmp(path, "/..") == 0 ? "/" : path, status);
}

WRAP(long, syscall, long number, ...)
{
    char *given[6];
    va_list list;
    va_start(list, number);
    take_arguments(given, list);
    va_end(list);
    if (number == SYS_fsopen && is_rigged("ipc_namespace") && strcmp(given[0], "mqueue") == 0)
        given[0] = (char *)"absent"; /* the host's queues can't be mounted */
    long result = tamper(number, given) ? 0
                                        : __real_syscall(number, given[0], given[1], given[2],
                                                         given[3], given[4], given[5]);
    if (number == SYS_seccomp && dropping && is_rigged("no_new_privs"))
        dropping = __real_capng_apply(CAPNG_SELECT_CAPS) != 0;
    return result;
}

WRAP(int, prctl, int option, long a, long b, long c, long d)
{
    if (option == PR_SET_NO_NEW_PRIVS && is_rigged("no_new_privs"))
        return 0;
    if (option == PR_CAPBSET_DROP && is_rigged("no_capabilities"))
        return __real_prctl(PR_CAPBSET_READ, a, b, c, d) < 0 ? -1 : 0;
    bool exposed = option == PR_SET_DUMPABLE && is_rigged("undumpable_helpers");
    return __real_prctl(option, exposed ? 1 : a, b, c, d);
}

WRAP(int, setrlimit, __rlimit_resource_t resource, const struct rlimit *limit)
{
    return is_rigged("rlimits") ? 0 : __real_setrlimit(resource, limit);
}

WRAP(int, unshare, int flags)
{
    return __real_unshare(flags & ~(int)missing_namespace());
}

/* These three would otherwise be refused, since they would act on the host. */
WRAP(int, ioctl, int fd, unsigned long request, void *argument)
{
    bool skipped = request == SIOCSIFFLAGS && is_rigged("network_namespace");
    return skipped ? 0 : __real_ioctl(fd, request, argument);
}

WRAP(int, sethostname, const char *name, size_t length)
{
    return is_rigged("uts_namespace") ? 0 : __real_sethostname(name, length);
}

WRAP(int, setdomainname, const char *name, size_t length)
{
    return is_rigged("uts_namespace") ? 0 : __real_setdomainname(name, length);
}

WRAP(int, chdir, const char *path)
{
    bool unmoved = is_rigged("pivot_root") && strcmp(path, ABX_WORKSPACE) == 0;
    return __real_chdir(unmoved ? "." : path);
}

static bool is_left_unset(const char *file)
{
    static const char *const settings[][2] = {
        {"cgroup_memory", "memory.limit_in_bytes"},
        {"cgroup_memory", "memory.memsw"},
        {"cgroup_memory", "memory.max"},
        {"cgroup_swap", "memory.memsw"},
        {"cgroup_swap", "memory.swap"},
        {"cgroup_cpu", "cpu."},
        {"cgroup_pids", "pids."},
        {"user_quotas", "sys/user/"},
        {"network_namespace", "sys/net/"},
    };
    for (size_t i = 0; i < ABX_COUNT(settings); i++)
        if (is_rigged(settings[i][0]) && strncmp(file, settings[i][1], strlen(settings[i][1])) == 0)
            return true;
    return false;
}

__attribute__((format(printf, 3, 4))) int __wrap_abx_write_text_at(int, const char *, const char *,
                                                                   ...);

WRAP(int, abx_write_text_at, int dir, const char *path, const char *format, ...)
{
    char text[128];
    va_list list;
    va_start(list, format);
    (void)vsnprintf(text, sizeof text, format, list);
    va_end(list);
    return is_left_unset(path) ? 0 : __real_abx_write_text_at(dir, path, "%s", text);
}

WRAP(uint64_t, abx_shed_memory, const struct abx_view *view, struct abx_processes *all, int newest,
     uint64_t excess)
{
    return is_rigged("watchdog") ? 0 : __real_abx_shed_memory(view, all, newest, excess);
}

WRAP(int, abx_choose_ids, struct abx_ids *ids, sandbox_error *err)
{
    int status = __real_abx_choose_ids(ids, err);
    if (ids->unique && is_rigged("own_user"))
        ids->uid = ids->gid = 0x6fffffff;
    return status;
}
